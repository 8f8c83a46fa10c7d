// SPDX-License-Identifier: MIT
#include "sources/perf/kernel-names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/lines.h"
#include "base/map.h"
#include "kernel/kallsyms.h"

/* Reading kallsyms is slow, so after each time it rests for this many times as long. */
#define REST_FACTOR 4

static struct error *open_kallsyms(bool lift, const struct notifier *notifier, int *fd)
{
	struct tracing tracing;

	if (!lift) {
		*fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
		return *fd < 0 ? error_os(errno, "open /proc/kallsyms") : NULL;
	}

	struct error *err = tracing_open(&tracing, notifier);

	if (!err)
		err = kallsyms_open(&tracing, true, fd);
	return error_wrap(error_first(err, tracing_close(&tracing)), "--lift-kptr-restrict");
}

/* A line is "NAME SIZE USES USERS STATE ADDRESS", of which the uses change all the time. */
static uint64_t hash_modules(void)
{
	auto_buf struct buf text = { 0 };
	uint64_t hash = 0;

	error_free(read_file(AT_FDCWD, "/proc/modules", &text));

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));) {
		const char *address = strstr(line, " 0x");

		hash = hash * GOLDEN_RATIO + map_hash_text(line, strcspn(line, " "));
		hash += address ? strtoull(address, NULL, 16) : 0;
	}
	return hash;
}

static struct error *read_symbols(struct kernel_names *names, int fd)
{
	auto_buf struct buf text = { 0 };
	struct symbols *symbols;

	names->modules_hash = hash_modules();
	names->is_outdated = false;
	if (lseek(fd, 0, SEEK_SET))
		return error_os(errno, "rewind /proc/kallsyms");
	TRY(read_rest(fd, &text));
	if (kallsyms_are_hidden(text.data, text.len))
		return error_new(
			ERR_OS,
			"the kernel's symbols are hidden, unless you have CAP_SYSLOG and "
			"kernel.kptr_restrict is below 2, as --lift-kptr-restrict makes it");
	TRY(symbols_parse(&text, &symbols));
	symbols_free(names->symbols);
	names->symbols = symbols;
	return NULL;
}

/* By the span of its code, since a symbol such as _stext may be hidden by another at its place. */
static void find_own_text(struct kernel_names *names)
{
	size_t count;
	const struct symbol *all = symbols_list(names->symbols, &count);

	for (const struct symbol *symbol = all; symbol < all + count; symbol++) {
		if (symbol->module || (symbol->type != 'T' && symbol->type != 't'))
			continue;
		names->text_start = names->text_start ? names->text_start : symbol->address;
		names->text_end = symbol->address;
	}
}

struct error *kernel_names_open(struct kernel_names *names, bool lift,
				const struct notifier *notifier)
{
	auto_close int fd = -1;
	struct error *err = open_kallsyms(lift, notifier, &fd);

	if (err && lift)
		return err;
	if (!err)
		err = read_symbols(names, fd);
	if (err) {
		warn_if_failed(notifier,
			       error_advise(err, "samples will have no names for its addresses"));
		return NULL;
	}
	names->fd = take_fd(&fd);
	find_own_text(names);
	return NULL;
}

static struct error *update(struct kernel_names *names)
{
	if (names->may_have_changed && !names->is_outdated)
		names->is_outdated = hash_modules() != names->modules_hash;
	names->may_have_changed = false;
	if (!names->is_outdated || clock_now_ns() < names->next_read_ns)
		return NULL;

	uint64_t start = clock_now_ns();

	TRY(read_symbols(names, names->fd));
	names->next_read_ns = clock_now_ns() + REST_FACTOR * (clock_now_ns() - start);
	return NULL;
}

struct error *kernel_names_print(struct kernel_names *names, uint64_t address, bool is_return,
				 struct buf *out)
{
	bool is_own = address >= names->text_start && address <= names->text_end;
	const struct symbol *symbol = NULL;

	if (names->symbols && !is_own)
		TRY(update(names));
	if (names->symbols && (is_own || !names->is_outdated))
		symbol = symbols_find(names->symbols, address - is_return);
	if (symbol)
		buf_append(out, symbol->name, symbol->name_len);
	else
		buf_printf(out, "0x%" PRIx64, address);
	return NULL;
}

void kernel_names_close(struct kernel_names *names)
{
	if (names->symbols)
		close(names->fd);
	symbols_free(names->symbols);
}
