/* The metadata of a recording, in the forms that trace-cmd's readers expect. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/io.h"
#include "kernel/kallsyms.h"
#include "kernel/setting.h"
#include "sources/ftrace/internal.h"

/* The page header's commit field is a long of the kernel's, which may be wider than ours. */
static void find_long_size(struct metadata *metadata)
{
	const char *commit = strstr(buf_string(&metadata->header_page), " commit;");
	const char *size = commit ? strstr(commit, "size:") : NULL;

	if (size)
		metadata->abi.long_size = size[strlen("size:")] == '4' ? 4 : 8;
}

struct error *ftrace_describe_kernel(struct ftrace_source *ftrace)
{
	struct metadata *metadata = ftrace->context.metadata;
	int dir = ftrace->buffers.items[0].instance.dir;

	metadata->cpu_count = MAX(metadata->cpu_count, ftrace->tracing.cpu_count);
	metadata->header_page.len = metadata->header_event.len = 0;
	TRY(read_file(dir, "events/header_page", &metadata->header_page));
	TRY(read_file(dir, "events/header_event", &metadata->header_event));
	find_long_size(metadata);
	return NULL;
}

struct error *ftrace_describe_events(struct ftrace_source *ftrace)
{
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		if (!ftrace->needs_format[i] && !ftrace->config->all_formats &&
		    strcmp(event->system, BUILT_IN_SYSTEM))
			continue;
		text.len = 0;

		struct error *err =
			read_file(ftrace->tracing.dir, event_file(event, "format").text, &text);

		if (err && ftrace->needs_format[i])
			return err;
		if (!err)
			TRY(metadata_add_format(ftrace->context.metadata, event->system, text.data,
						text.len));
		error_free(err);
	}
	return NULL;
}

static struct error *describe_clock(struct ftrace_source *ftrace)
{
	struct metadata *metadata = ftrace->context.metadata;
	auto_buf struct buf text = { 0 };

	if (!ftrace->scale.mult) {
		TRY(read_file(ftrace->buffers.items[0].instance.dir, "trace_clock", &text));
		return metadata_add_text_option(metadata, ID_TRACECLOCK, buf_string(&text));
	}

	const struct {
		uint32_t mult, shift;
		uint64_t offset;
	} scale = { ftrace->scale.mult, ftrace->scale.shift };

	/* By this name, readers know to print seconds. */
	TRY(metadata_add_text_option(metadata, ID_TRACECLOCK, "[" SCALED_TSC_CLOCK "]"));
	return metadata_add_option(metadata, ID_TSC2NSEC, &scale, sizeof(scale));
}

struct error *ftrace_describe_time(struct ftrace_source *ftrace)
{
	int64_t offset;

	TRY(describe_clock(ftrace));
	if (!ftrace->config->date)
		return NULL;
	TRY(error_wrap(
		trace_clock_wall_offset(&ftrace->buffers.items[0].instance, ftrace->scale, &offset),
		"--date"));
	return metadata_add_text_option(
		ftrace->context.metadata, ID_DATE,
		short_path("%" PRId64, offset / (int64_t)NSEC_PER_USEC).text);
}

struct error *ftrace_open_symbols(struct ftrace_source *ftrace)
{
	bool lift = ftrace->config->show_symbols;
	struct error *err = kallsyms_open(&ftrace->tracing, lift, &ftrace->kallsyms_fd);

	error_free(setting_read(AT_FDCWD, "/proc/modules", &ftrace->modules));
	if (!err || lift)
		return error_wrap(err, "--lift-kptr-restrict");
	warn_if_failed(ftrace->context.notifier, error_advise(err, "addresses will have no names"));
	return NULL;
}

static void warn_of_hidden_symbols(const struct ftrace_source *ftrace)
{
	const char *advice = "reading them needs CAP_SYSLOG";

	if (setting_is(AT_FDCWD, KPTR_RESTRICT, "2") && !ftrace->config->show_symbols)
		advice = ftrace->config->is_private
				 ? "without --private, --lift-kptr-restrict would show them"
				 : "--lift-kptr-restrict would show them";
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "kernel.kptr_restrict hides the kernel's symbols, so addresses will have no names; %s",
	       advice);
}

static struct error *read_symbols(const struct ftrace_source *ftrace, int fd, struct metadata *into)
{
	if (setting_exists(ftrace->tracing.dir, "printk_formats"))
		TRY(read_file(ftrace->tracing.dir, "printk_formats", &into->printk_formats));
	return fd < 0 ? NULL : error_wrap(read_rest(fd, &into->kallsyms), "/proc/kallsyms");
}

struct error *ftrace_describe_symbols(struct ftrace_source *ftrace, struct metadata *late)
{
	TRY(read_symbols(ftrace, ftrace->kallsyms_fd, late));
	if (late->kallsyms.len && kallsyms_are_hidden(late->kallsyms.data, late->kallsyms.len)) {
		late->kallsyms.len = 0;
		warn_of_hidden_symbols(ftrace);
	}
	return NULL;
}

static void keep_longer(struct buf *kept, struct buf *newer)
{
	struct buf older = *kept;

	if (newer->len <= older.len)
		return;
	*kept = *newer;
	*newer = older;
}

struct error *ftrace_describe_new_modules(struct ftrace_source *ftrace)
{
	__attribute__((cleanup(metadata_release))) struct metadata now = { 0 };
	struct metadata *metadata = ftrace->context.metadata;
	auto_close int fd = -1;

	if (!setting_exists(AT_FDCWD, "/proc/modules") ||
	    setting_is(AT_FDCWD, "/proc/modules", buf_string(&ftrace->modules)))
		return NULL;
	if (metadata->kallsyms.len)
		TRY(kallsyms_open(&ftrace->tracing, ftrace->config->show_symbols, &fd));
	TRY(read_symbols(ftrace, fd, &now));
	if (!kallsyms_are_hidden(now.kallsyms.data, now.kallsyms.len))
		keep_longer(&metadata->kallsyms, &now.kallsyms);
	keep_longer(&metadata->printk_formats, &now.printk_formats);
	return NULL;
}

struct error *ftrace_describe_counts(struct ftrace_source *ftrace,
				     const struct ftrace_buffer *buffer)
{
	struct metadata *metadata = ftrace->context.metadata;
	auto_buf struct buf text = { 0 };

	if (buffer->config->name)
		TRY(metadata_add_text_option(
			metadata, ID_CPUSTAT,
			short_path("\nBuffer: %s\n\n", buffer->config->name).text));
	for (uint32_t cpu = 0; cpu < ftrace->tracing.cpu_count; cpu++) {
		if (!cpu_set_has(&ftrace->tracing.cpus, cpu))
			continue;
		text.len = 0;
		buf_printf(&text, "CPU: %u\n", cpu);
		TRY(cpu_stats_text(&buffer->instance, cpu, &text));
		TRY(metadata_add_text_option(metadata, ID_CPUSTAT, buf_string(&text)));
	}
	return NULL;
}
