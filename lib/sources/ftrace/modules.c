/* For a sink that is watched, which cannot wait until the end for a new module's symbols. */
#include <fcntl.h>
#include <stdio.h>

#include "base/lines.h"
#include "kernel/describe.h"
#include "kernel/kallsyms.h"
#include "kernel/setting.h"
#include "sources/ftrace/internal.h"

/* Each line of /proc/modules, without the users of the module, which come and go. */
static void list_modules(const struct buf *proc_modules, struct buf *list)
{
	auto_buf struct buf text = { 0 };

	buf_append(&text, proc_modules->data, proc_modules->len);

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));) {
		int name_end = 0, state = 0;

		if (sscanf(line, "%*s%n %*s %*s %*s %n", &name_end, &state) >= 0 && state)
			buf_printf(list, "<%.*s %s>\n", name_end, line, line + state);
	}
}

static bool has_newcomer(const struct buf *before, const struct buf *now)
{
	auto_buf struct buf known = { 0 };
	auto_buf struct buf present = { 0 };

	list_modules(before, &known);
	list_modules(now, &present);

	struct lines lines = lines_of(&present);

	for (const char *line; (line = lines_next(&lines));)
		if (!strstr(line, " Unloading ") && !strstr(buf_string(&known), line))
			return true;
	return false;
}

static void swap_texts(struct buf *a, struct buf *b)
{
	struct buf was_a = *a;

	*a = *b;
	*b = was_a;
}

struct error *ftrace_follow_modules(struct ftrace_source *ftrace, bool *changed)
{
	__attribute__((cleanup(metadata_release))) struct metadata now = { 0 };
	struct metadata *metadata = ftrace->context.metadata;
	auto_buf struct buf modules = { 0 };
	auto_close int fd = -1;
	bool are_hidden;

	if (!setting_exists(AT_FDCWD, "/proc/modules"))
		return NULL;
	TRY(setting_read(AT_FDCWD, "/proc/modules", &modules));
	swap_texts(&ftrace->modules, &modules);
	if (!has_newcomer(&modules, &ftrace->modules))
		return NULL;
	if (metadata->kallsyms.len)
		TRY(kallsyms_open(&ftrace->tracing, ftrace->config->show_symbols, &fd));
	TRY(describe_symbols(ftrace->tracing.dir, fd, &now, &are_hidden));
	if (!are_hidden)
		swap_texts(&metadata->kallsyms, &now.kallsyms);
	swap_texts(&metadata->printk_formats, &now.printk_formats);
	metadata->symbols_edition++;
	*changed = true;
	return NULL;
}
