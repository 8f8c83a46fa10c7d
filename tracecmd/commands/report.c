// SPDX-License-Identifier: MIT
/* flyrec report */
#include "output/report/report.h"

#include <errno.h>

#include "cli/messages.h"
#include "commands/commands.h"
#include "options/inputs.h"
#include "options/line-format.h"
#include "options/profile.h"
#include "output/report/labels.h"
#include "output/report/listings.h"

struct report_args {
	struct input_args input;
	struct report_options text;
	bool no_plugins;
	bool local_plugins;
	struct cli_strings raw_events;
	struct cli_strings no_plugin_events;
	struct cli_strings plugin_options;

	bool latency;
	bool byte_order;
	bool page_size;
	bool symbols;
	bool kernel_strings;
	bool event_names;
	bool formats;
	const char *format_pattern;
	bool check_events;
	bool cpus;
	struct cpu_listing cpu_listing;
	bool statistics;
	bool uname;
	bool version;

	struct report_profile_args profile;
	struct verbosity verbosity;
};

static struct error *parse_quiet(const char *text, void *verbosity)
{
	(void)text;
	*(struct verbosity *)verbosity = (struct verbosity){ true, NOTICE_ERROR };
	return NULL;
}

#define FIELD(name) offsetof(struct report_args, name)
#define FLAG(name) &cli_flag, FIELD(name), NULL

#define INPUT(function) CLI_ACTION(CLI_VALUE, function), FIELD(input)

static const struct cli_option task_options[] = {
	{ 0, "pid", INPUT(input_args_parse_pids), "PIDS",
	  "the events of these tasks, such as 12,34" },
	{ 0, "comm", INPUT(input_args_parse_names), "NAMES",
	  "those of the tasks with these names" },
	{ 0 },
};

static const struct cli_option text_options[] = {
	LINE_FORMAT_OPTION(FIELD(text.line_format)),
	{ 't', NULL, FLAG(text.nanoseconds), "show times to the nanosecond" },
	{ 'l', NULL, FLAG(text.latency_format), "use the compact latency format" },
	{ 'w', NULL, FLAG(text.wakeups), "show how long woken tasks waited" },
	{ 0, "ts-diff", FLAG(text.show_deltas), "show the time since the line before" },
	{ 0, "ts-check", FLAG(text.check_order), "warn where a CPU's time goes back" },
	{ 'R', NULL, FLAG(text.raw), "show every event's bare fields" },
	{ 'r', NULL, &cli_strings, FIELD(raw_events), "EVENTS", "show these events' bare fields" },
	{ 'N', NULL, FLAG(no_plugins), "use no plugin: print as the kernel does" },
	{ 'n', NULL, &cli_strings, FIELD(no_plugin_events), "EVENTS", "use no plugin for these" },
	{ 'L', NULL, FLAG(local_plugins), "use only your own plugins" },
	{ 'O', NULL, &cli_strings, FIELD(plugin_options), "OPTION", "set [PLUGIN:]NAME[=VALUE]" },
	{ 0, "kallsyms", INPUT(input_args_parse_kallsyms), "FILE",
	  "add the kernel symbols in FILE" },
	{ 'T', "filter-test", FLAG(text.show_filters), "first show how each -F was understood" },
	{ 0, "boundary", FLAG(text.show_pages), "mark where each page of a buffer starts" },
	{ 0, "debug", FLAG(text.show_places), "the same, and show where each event lies" },
	{ 0 },
};

static const struct cli_option listing_options[] = {
	{ 0, "latency", FLAG(latency), "the worst case that a latency tracer saw" },
	{ 0, "cpus", FLAG(cpus), "the CPUs that have events" },
	{ 0, "first-event", FLAG(cpu_listing.first_event), "the time of each CPU's first event" },
	{ 0, "last-event", FLAG(cpu_listing.last_event), "the time of each CPU's last event" },
	{ 0, "stat", FLAG(statistics), "the kernel's statistics of each buffer" },
	{ 0, "uname", FLAG(uname), "the machine that was traced" },
	{ 0, "version", FLAG(version), "the version of the recorder" },
	{ 'E', NULL, FLAG(event_names), "the names of the events" },
	{ 0, "events", FLAG(formats), "the formats of the events" },
	{ 0, "event", &cli_string, FIELD(format_pattern), "REGEX", "the formats that match" },
	{ 0, "check-events", FLAG(check_events), "the events whose text cannot be the kernel's" },
	{ 'f', NULL, FLAG(symbols), "the kernel's symbols" },
	{ 'P', NULL, FLAG(kernel_strings), "the trace_printk() formats" },
	{ 'e', NULL, FLAG(byte_order), "the byte order" },
	{ 'p', NULL, FLAG(page_size), "the size of a page" },
	{ 0 },
};

static const struct cli_option other_options[] = {
	{ 'q', NULL, CLI_ACTION(CLI_NO_VALUE, parse_quiet), FIELD(verbosity), NULL,
	  "leave out warnings" },
	{ 'V', "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0 },
};

static bool lists_cpus(const struct report_args *args)
{
	return args->cpus || args->cpu_listing.first_event || args->cpu_listing.last_event;
}

static struct error *list_contents(const struct report_args *args, struct trace *trace,
				   struct unprintable_counts *unprintable, struct buf *out)
{
	if (args->byte_order && !trace_repeats_file(trace))
		list_byte_order(trace, out);
	if (args->page_size && !trace_repeats_file(trace))
		list_page_size(trace, out);
	if (args->symbols)
		TRY(list_symbols(trace, out));
	if (args->kernel_strings)
		TRY(list_kernel_strings(trace, out));
	/* Only those two differ between a file's boots. */
	if (trace_repeats_file(trace))
		return NULL;
	if (args->event_names)
		TRY(list_event_names(trace, out));
	if (args->formats || args->format_pattern)
		TRY(list_formats(trace, args->format_pattern, out));
	return args->check_events ? list_unprintable_events(trace->catalog, trace_is_flyrecs(trace),
							    unprintable, out)
				  : NULL;
}

static struct error *list_recording(const struct report_args *args, struct trace *trace,
				    const struct labels *labels, struct buf *out)
{
	if (trace_repeats_file(trace))
		return NULL;
	if (args->statistics || args->uname || args->version)
		put_cpu_count(labels, trace, out);
	if (args->statistics)
		TRY(list_statistics(trace, out));
	if (args->uname)
		list_uname(trace, out);
	/* trace-cmd's --uname prints this too. */
	if (args->uname || args->version)
		list_recorder_version(trace, out);
	return NULL;
}

static bool wants_listing(const struct report_args *args)
{
	return args->byte_order || args->page_size || args->symbols || args->kernel_strings ||
	       args->event_names || args->formats || args->format_pattern || args->check_events ||
	       lists_cpus(args) || args->statistics || args->uname || args->version ||
	       args->latency;
}

static struct error *require_latency(const struct inputs *inputs)
{
	array_for_each(trace, &inputs->traces)
		if (!(*trace)->file->latency.offset)
			return error_new(ERR_UNSUPPORTED,
					 "--latency: %s holds no latency trace; a tracer such as "
					 "'record -p wakeup' makes one",
					 (*trace)->file->path);
	return NULL;
}

static struct error *print_listings(struct report_args *args, struct inputs *inputs,
				    const struct text_output *output)
{
	struct labels labels = labels_for(inputs->traces.items, inputs->traces.count);
	auto_buf struct buf text = { 0 };
	struct unprintable_counts unprintable = { 0 };

	if (args->latency)
		TRY(require_latency(inputs));
	args->cpu_listing.nanoseconds = args->text.nanoseconds;
	if (lists_cpus(args))
		TRY(inputs_merge(inputs, &args->input, args->text.nanoseconds));
	array_for_each(trace, &inputs->traces) {
		TRY(list_contents(args, *trace, &unprintable, &text));
		TRY(list_recording(args, *trace, &labels, &text));
		if (lists_cpus(args) && trace_has_buffer(*trace, (*trace)->file->buffers.items))
			TRY(list_cpus(*trace, inputs->timeline, args->cpu_listing, &text));
		TRY(text_output_flush(output, &text));
		if (args->latency && !trace_repeats_file(*trace))
			TRY(report_latency_text(*trace, output));
	}
	if (unprintable.unlisted)
		notify(args->text.notifier, NOTICE_WARNING,
		       "%zu kinds of event may show numbers for names that the recorder left "
		       "unresolved; flyrec resolves those when it records",
		       unprintable.unlisted);
	return unprintable.listed ? unprintable_events_error(unprintable.listed) : NULL;
}

static struct option_words words_of(const struct cli_strings *strings)
{
	return (struct option_words){ strings->list.items, strings->list.count };
}

static struct error *print_events(struct report_args *args, struct inputs *inputs,
				  const struct text_output *output)
{
	array_for_each(trace, &inputs->traces) {
		struct trace_file *file = (*trace)->file;

		if (!file->latency.offset)
			continue;
		if (trace_file_has_events(file))
			notify(args->text.notifier, NOTICE_WARNING,
			       "%s also holds a latency trace; --latency prints it", file->path);
		else if (inputs->traces.count == 1)
			return report_latency_text(*trace, output);
		else
			return error_new(
				ERR_USAGE,
				"%s is a latency trace, which is text and cannot be merged; report it alone",
				file->path);
	}
	args->text.plugins = args->no_plugins	   ? PLUGINS_NONE
			     : args->local_plugins ? PLUGINS_LOCAL
						   : PLUGINS_ALL;
	args->text.raw_events = words_of(&args->raw_events);
	args->text.no_plugin_events = words_of(&args->no_plugin_events);
	args->text.plugin_options = words_of(&args->plugin_options);
	TRY(inputs_merge(inputs, &args->input, args->text.nanoseconds));
	return report_events(&inputs->scan, &args->text, output);
}

static struct error *print(struct report_args *args, struct inputs *inputs,
			   const struct text_output *output)
{
	if (wants_listing(args))
		return print_listings(args, inputs, output);
	if (!args->profile.is_wanted)
		return print_events(args, inputs, output);
	args->profile.options.notifier = args->text.notifier;
	args->profile.options.nanoseconds = args->text.nanoseconds;
	return report_profile(&args->profile, inputs, &args->input, output);
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct report_args *args = argument;
	struct notifier notifier = stderr_notifier(&args->verbosity);
	__attribute__((cleanup(inputs_close))) struct inputs inputs = { 0 };
	struct text_output output = text_output_to(STDOUT_FILENO);

	(void)operands;
	(void)status;
	args->text.notifier = &notifier;
	TRY(line_format_settle(&args->text.line_format));
	TRY(report_profile_check(&args->profile));
	TRY(inputs_open(&inputs, &args->input, &notifier));

	auto_error struct error *err = print(args, &inputs, &output);

	/* Where SIGPIPE is ignored, a reader that has seen enough is still no failure. */
	if (err)
		return error_errno(err) == EPIPE ? NULL : take_ptr(&err);
	if (!wants_listing(args) && !args->profile.is_wanted)
		selection_warn_of_names(inputs.scan.selection, &args->input.selection, &notifier);
	return inputs_check_whole(&inputs);
}

static struct error *add_operand(const char *text, void *args)
{
	return input_args_add_file(&((struct report_args *)args)->input, text);
}

static void release(void *argument)
{
	struct report_args *args = argument;

	input_args_release(&args->input);
	event_hooks_release(&args->profile.hooks);
	free((void *)args->raw_events.list.items);
	free((void *)args->no_plugin_events.list.items);
	free((void *)args->plugin_options.list.items);
}

const struct cli_command cmd_report = {
	.name = "report",
	.summary = "print the events of a trace",
	.operands = "[FILE]...",
	.groups =
		(const struct cli_group[]){
			{ "What to read", input_options, FIELD(input) },
			{ "Only some tasks", task_options },
			{ "Time", input_time_options, FIELD(input) },
			{ "How to print", text_options },
			{ "Instead of the events, print", listing_options },
			{ "A profile", report_profile_options, FIELD(profile) },
			{ "Other", other_options },
			{ 0 },
		},
	.args_size = sizeof(struct report_args),
	.operand = add_operand,
	.run = run,
	.release = release,
};
