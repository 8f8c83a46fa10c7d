// SPDX-License-Identifier: MIT
#include "options/inputs.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/terminal.h"
#include "format/file-input.h"
#include "options/standard-input.h"

struct error *input_args_add_file(struct input_args *args, const char *path)
{
	array_for_each(earlier, &args->files)
		if (path_is_standard_input(path) && path_is_standard_input(earlier->path))
			return error_new(ERR_USAGE,
					 "standard input is named twice, and holds only one trace");

	struct input *file = array_push(&args->files);

	if (!file)
		return error_nomem();
	return cli_string.parse(path, (void *)&file->path);
}

struct error *input_args_parse_file(const char *text, void *field)
{
	struct input_args *args = field;

	TRY(input_args_add_file(args, text));
	args->current = args->files.count;
	return NULL;
}

static struct input *current_input(struct input_args *args)
{
	return args->current ? &args->files.items[args->current - 1] : &args->defaults;
}

static int current_index(const struct input_args *args)
{
	return args->current ? args->current - 1 : EVERY_TRACE;
}

static struct error *parse_filter(const char *text, void *field)
{
	struct input_args *args = field;

	return array_append(&args->selection.filters,
			    (struct filter_request){ text, args->negate, current_index(args) });
}

static struct error *read_pid(const char *text, struct task_request *request)
{
	int64_t pid;

	TRY(error_advise(parse_integer(text, 0, INT32_MAX, &pid),
			 "give pids such as 12,34, or a name with --comm"));
	request->pid = pid;
	return NULL;
}

static struct error *read_name(const char *text, struct task_request *request)
{
	const char *name = text + strspn(text, " \t");
	size_t len = strlen(name);

	while (len && strchr(" \t", name[len - 1]))
		len--;
	memcpy(request->name, name, MIN(len, sizeof(request->name) - 1));
	return len ? NULL : error_new(ERR_USAGE, "a name is empty; give names such as sh,sleep");
}

static struct error *add_tasks(struct input_args *args, const char *text,
			       struct error *(*read_one)(const char *, struct task_request *))
{
	auto_free char *list = strdup(text);

	if (!list)
		return error_nomem();
	for (char *rest = list, *item; (item = strsep(&rest, ","));) {
		struct task_request request = { .trace_index = current_index(args) };

		TRY(read_one(item, &request));
		TRY(array_append(&args->selection.tasks, request));
	}
	return NULL;
}

struct error *input_args_parse_pids(const char *text, void *field)
{
	return add_tasks(field, text, read_pid);
}

struct error *input_args_parse_names(const char *text, void *field)
{
	return add_tasks(field, text, read_name);
}

static struct error *read_kallsyms(const char *path, struct buf *out)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot open it");
	for (ssize_t got = 1; got; out->len += got) {
		char *at = buf_reserve(out, 64 * KiB);

		if (!at)
			return error_nomem();
		if (out->len > MAX_SECTION_SIZE)
			return error_new(ERR_LIMIT, "it is over the limit of %s",
					 describe_size(MAX_SECTION_SIZE).text);
		got = read(fd, at, 64 * KiB);
		if (got < 0)
			return error_os(errno, "cannot read it");
	}
	return NULL;
}

static struct error *check_kallsyms(struct buf *text)
{
	struct symbols *symbols;
	size_t count;

	TRY(symbols_parse(text, &symbols));

	const struct symbol *list = symbols_list(symbols, &count);
	bool has_addresses = count && list[count - 1].address;

	symbols_free(symbols);
	if (!count)
		return error_new(ERR_USAGE,
				 "it has no symbols; give a copy of /proc/kallsyms, or System.map");
	return has_addresses ? NULL
			     : error_new(ERR_USAGE,
					 "all its addresses are 0; read /proc/kallsyms as root");
}

struct error *input_args_parse_kallsyms(const char *text, void *field)
{
	struct buf *symbols = &current_input(field)->symbols;
	auto_buf struct buf kallsyms = { 0 };
	const char *path;

	TRY(cli_string.parse(text, (void *)&path));
	TRY(error_wrap(read_kallsyms(path, &kallsyms), "%s", path));
	buf_append(symbols, kallsyms.data, kallsyms.len);
	buf_putc(symbols, '\n');
	TRY(buf_check(symbols));
	return error_wrap(check_kallsyms(&kallsyms), "%s", path);
}

static struct error *parse_offset(const char *text, void *field)
{
	current_input(field)->has_offset = true;
	return cli_offset.parse(text, &current_input(field)->offset);
}

static struct error *parse_hertz(const char *text, void *field)
{
	int64_t hertz;

	TRY(error_advise(parse_integer(text, 1, INT64_MAX, &hertz),
			 "give the clock's rate in Hz, such as 3400000000"));
	current_input(field)->hertz = hertz;
	return NULL;
}

#define FIELD(name) offsetof(struct input_args, name)
#define ACTION(function) CLI_ACTION(CLI_VALUE, function), 0

const struct cli_option input_options[] = {
	{ 'i', NULL, ACTION(input_args_parse_file), "FILE",
	  "read FILE (" DEFAULT_INPUT "), or - for stdin; repeat to merge" },
	{ 0, "cpu", &cli_cpus, FIELD(cpus), "LIST", "only these CPUs, such as 0,2-4" },
	{ 0, "from", &cli_string, FIELD(from), "TIME", "start at this timestamp, by seeking" },
	{ 0, "to", &cli_string, FIELD(to), "TIME", "end at this timestamp" },
	{ 'F', NULL, ACTION(parse_filter), "FILTER", "only events that match EVENTS[:CONDITION]" },
	{ 'v', NULL, &cli_flag, FIELD(negate), NULL, "each later -F hides what it matches" },
	{ 'I', NULL, &cli_flag, FIELD(selection.hide_hardirq), NULL,
	  "hide hard interrupts' events" },
	{ 'S', NULL, &cli_flag, FIELD(selection.hide_softirq), NULL,
	  "hide soft interrupts' events" },
	{ 0 },
};

const struct cli_option input_time_options[] = {
	{ 0, "ts-offset", ACTION(parse_offset), "OFFSET", "add to the times of the last -i" },
	{ 0, "ts2secs", ACTION(parse_hertz), "HZ", "the last -i's clock ticks at this rate" },
	{ 0, "nodate", &cli_flag, FIELD(no_date), NULL, "leave out the offset of record --date" },
	{ 0, "raw-ts", &cli_flag, FIELD(raw_times), NULL, "apply no correction at all" },
	{ 0, "align-ts", &cli_flag, FIELD(align), NULL, "count time from the first event" },
	{ 0 },
};

struct error *input_args_pick(const struct input_args *args, size_t index, struct input_args *out)
{
	*out = *args;
	memset(&out->files, 0, sizeof(out->files));
	memset(&out->selection.filters, 0, sizeof(out->selection.filters));
	TRY(array_append(&out->files, args->files.items[index]));
	array_for_each(filter, &args->selection.filters) {
		if (filter->trace_index != EVERY_TRACE && filter->trace_index != (int)index)
			continue;
		TRY(array_append(
			&out->selection.filters,
			(struct filter_request){ filter->text, filter->negated, EVERY_TRACE }));
	}
	return NULL;
}

static void spell_corrections(const struct input *file, struct buf *out)
{
	if (file->has_offset)
		buf_printf(out, " --ts-offset=%lld", (long long)file->offset);
	if (file->hertz)
		buf_printf(out, " --ts2secs %llu", (unsigned long long)file->hertz);
}

void input_args_spell_timeline(const struct input_args *args, struct buf *out)
{
	buf_printf(out, "%s%s%s", args->raw_times ? " --raw-ts" : "",
		   args->no_date ? " --nodate" : "", args->align ? " --align-ts" : "");
	spell_corrections(&args->defaults, out);
	array_for_each(file, &args->files) {
		buf_puts(out, " -i ");
		spell_input_path(file->path, file - args->files.items + 1, args->files.count == 1,
				 out);
		spell_corrections(file, out);
	}
}

void input_args_release(struct input_args *args)
{
	array_for_each(file, &args->files)
		buf_release(&file->symbols);
	buf_release(&args->defaults.symbols);
	free(args->files.items);
	free(args->selection.filters.items);
	free(args->selection.tasks.items);
}

static struct error *open_one(struct inputs *inputs, const struct input_args *args,
			      const struct input *file, const struct notifier *notifier)
{
	struct correction_options correction = {
		.raw = args->raw_times,
		.no_date = args->no_date,
		.offset = file->has_offset ? file->offset : args->defaults.offset,
		.hertz = file->hertz ? file->hertz : args->defaults.hertz,
	};
	const struct buf *symbols = file->symbols.len ? &file->symbols : &args->defaults.symbols;
	size_t first = inputs->traces.count;

	TRY(trace_list_open(&inputs->traces, file->path, &correction, notifier));
	for (size_t i = first; symbols->len && i < inputs->traces.count; i++)
		catalog_add_symbols(inputs->traces.items[i]->catalog, symbols);
	return NULL;
}

struct error *inputs_open(struct inputs *inputs, struct input_args *args,
			  const struct notifier *notifier)
{
	if (!args->files.count && path_is_standard_input(choose_unnamed_input(notifier)))
		TRY(input_args_add_file(args, STANDARD_INPUT_PATH));
	array_for_each(file, &args->files)
		TRY(open_one(inputs, args, file, notifier));
	if (args->files.count)
		return NULL;

	struct error *err = open_one(inputs, args, &(struct input){ DEFAULT_INPUT }, notifier);

	if (err && error_errno(err) == ENOENT)
		return error_advise(
			err,
			"name a trace or - for standard input, or make one with 'flyrec record'");
	return err;
}

/* Takes a time as a line shows it, even with its colon. */
static struct error *parse_moment(const char *text, const struct correction *correction,
				  uint64_t *ts)
{
	auto_free char *bare = strndup(text, strlen(text) - (text[strlen(text) - 1] == ':'));
	uint64_t unit = correction_reads_as_seconds(correction, text) ? NSEC_PER_SEC : 1;

	return bare ? parse_time(bare, unit, ts) : error_nomem();
}

/* Lines round to microseconds, and one that shows the very time asked for belongs. */
static bool is_rounded(const char *text, const struct correction *correction, uint64_t ts)
{
	return text && correction->shown_in_seconds &&
	       correction_reads_as_seconds(correction, text) && ts % NSEC_PER_USEC == 0;
}

struct error *parse_window(const struct window_words *words, const struct correction *correction,
			   bool nanoseconds, struct time_window *window)
{
	const uint64_t rounding = NSEC_PER_USEC / 2;

	*window = ALL_TIME;
	if (words->from)
		TRY(error_wrap(parse_moment(words->from, correction, &window->from), "%s",
			       words->from_name));
	if (words->to)
		TRY(error_wrap(parse_moment(words->to, correction, &window->to), "%s",
			       words->to_name));
	if (window->from > window->to)
		return error_new(ERR_USAGE, "%s %s is later than %s %s", words->from_name,
				 words->from, words->to_name, words->to);
	if (!nanoseconds && is_rounded(words->from, correction, window->from))
		window->from -= MIN(rounding, window->from);
	if (!nanoseconds && is_rounded(words->to, correction, window->to))
		window->to += MIN(rounding - 1, UINT64_MAX - window->to);
	return NULL;
}

static struct error *check_cpus(const struct inputs *inputs, const struct cpu_set *cpus)
{
	uint32_t count = 0;

	array_for_each(trace, &inputs->traces) {
		count = MAX(count, (*trace)->file->cpu_count);
		array_for_each(buffer, &(*trace)->file->buffers)
			array_for_each(data, &buffer->cpus)
				count = MAX(count, data->cpu + 1);
	}
	for (uint32_t cpu = 0; cpu < count; cpu++)
		if (cpu_set_has(cpus, cpu))
			return NULL;
	return error_new(ERR_USAGE, "--cpu names none of the trace's %u CPUs, which count from 0",
			 count);
}

struct error *inputs_merge(struct inputs *inputs, const struct input_args *args, bool nanoseconds)
{
	struct trace *const *traces = inputs->traces.items;
	struct timeline_options options = { .align = args->align, .progress = inputs->progress };
	struct window_words window = { args->from, args->to, "--from", "--to" };

	if (cpu_set_count(&args->cpus)) {
		TRY(check_cpus(inputs, &args->cpus));
		options.cpus = inputs->reads_every_cpu ? NULL : &args->cpus;
	}
	TRY(parse_window(&window, &traces[0]->correction, nanoseconds, &options.window));
	TRY(timeline_create(traces, inputs->traces.count, &options, &inputs->timeline));
	return error_wrap(scan_start(&inputs->scan, traces, inputs->traces.count, inputs->timeline,
				     &args->selection),
			  "-F");
}

struct error *inputs_make_tables(const struct inputs *inputs, const struct input_args *args,
				 struct tables **out)
{
	struct trace *const *traces = inputs->traces.items;
	struct tables_options options = { .align = args->align,
					  .cpus = args->cpus,
					  .filters = &args->selection };
	struct window_words window = { args->from, args->to, "--from", "--to" };

	if (cpu_set_count(&args->cpus))
		TRY(check_cpus(inputs, &args->cpus));
	TRY(parse_window(&window, &traces[0]->correction, true, &options.window));
	return tables_create(traces, inputs->traces.count, &options, out);
}

struct error *inputs_need_events(const struct inputs *inputs, const struct notifier *notifier)
{
	array_for_each(trace, &inputs->traces)
		TRY(trace_need_events(*trace, notifier));
	return NULL;
}

struct error *inputs_check_whole(const struct inputs *inputs)
{
	array_for_each(trace, &inputs->traces)
		TRY(trace_check_whole(*trace));
	return NULL;
}

void inputs_close(struct inputs *inputs)
{
	scan_release(&inputs->scan);
	timeline_free(inputs->timeline);
	trace_list_close(&inputs->traces);
}
