// SPDX-License-Identifier: MIT
/* flyrec show: print what a kernel buffer holds, or one of its settings. */
#include "commands/commands.h"
#include "commands/control.h"
#include "kernel/inventory.h"
#include "kernel/setting.h"
#include "kernel/snapshot.h"

struct shown_file {
	const char *name;
	const char *event; /* whose file it is; NULL for the buffer's */
};

struct show_args {
	struct buffer_choice buffer;
	int cpu;
	bool pipe;
	bool snapshot;
	bool with_path;
	ARRAY(struct shown_file) settings;
};

static struct error *add_setting(struct show_args *args, const char *name, const char *event)
{
	return array_append(&args->settings, (struct shown_file){ name, event });
}

/* They are shown in the order given. Only an event's file takes a value. */
#define DEFINE_SETTING(file)                                            \
	static struct error *show_##file(const char *event, void *args) \
	{                                                               \
		return add_setting(args, #file, event);                 \
	}

DEFINE_SETTING(tracing_on)
DEFINE_SETTING(current_tracer)
DEFINE_SETTING(buffer_size_kb)
DEFINE_SETTING(buffer_total_size_kb)
DEFINE_SETTING(buffer_subbuf_size_kb)
DEFINE_SETTING(buffer_percent)
DEFINE_SETTING(set_ftrace_filter)
DEFINE_SETTING(set_ftrace_notrace)
DEFINE_SETTING(set_ftrace_pid)
DEFINE_SETTING(set_graph_function)
DEFINE_SETTING(set_graph_notrace)
DEFINE_SETTING(tracing_cpumask)
DEFINE_SETTING(tracing_max_latency)
DEFINE_SETTING(hist)
DEFINE_SETTING(trigger)

#define FIELD(name) offsetof(struct show_args, name)
#define SETTING(file) CLI_ACTION(CLI_NO_VALUE, show_##file), 0, NULL
#define EVENT_SETTING(file) CLI_ACTION(CLI_VALUE, show_##file), 0, "[SYSTEM:]EVENT"

static const struct cli_option options[] = {
	{ 'p', NULL, &cli_flag, FIELD(pipe), NULL, "take the events out, and wait for more" },
	{ 's', NULL, &cli_flag, FIELD(snapshot), NULL, "the snapshot" },
	{ 'c', NULL, &cli_one_cpu, FIELD(cpu), "CPU", "only this CPU's events" },
	{ 'B', NULL, &cli_one_instance, FIELD(buffer), "NAME",
	  "this instance, not the top buffer" },
	{ 'f', NULL, &cli_flag, FIELD(with_path), NULL,
	  "first print the path of the events' file" },
	{ 0 },
};

static const struct cli_option setting_options[] = {
	{ 0, "tracing_on", SETTING(tracing_on), "whether the kernel writes to the buffer" },
	{ 0, "current_tracer", SETTING(current_tracer), "the tracer" },
	{ 0, "buffer_size", SETTING(buffer_size_kb), "KiB for each CPU" },
	{ 0, "buffer_total_size", SETTING(buffer_total_size_kb), "KiB for all CPUs" },
	{ 0, "buffer_subbuf_size", SETTING(buffer_subbuf_size_kb), "KiB in a sub-buffer" },
	{ 0, "buffer_percent", SETTING(buffer_percent), "how full it gets before a reader wakes" },
	{ 0, "ftrace_filter", SETTING(set_ftrace_filter), "the functions to trace" },
	{ 0, "ftrace_notrace", SETTING(set_ftrace_notrace), "the functions not to trace" },
	{ 0, "ftrace_pid", SETTING(set_ftrace_pid), "the tasks whose functions are traced" },
	{ 0, "graph_function", SETTING(set_graph_function), "the functions to graph" },
	{ 0, "graph_notrace", SETTING(set_graph_notrace), "the functions not to graph" },
	{ 0, "cpumask", SETTING(tracing_cpumask), "the CPUs that are traced" },
	{ 0, "max_latency", SETTING(tracing_max_latency),
	  "the worst latency so far, in microseconds" },
	{ 0, "hist", EVENT_SETTING(hist), "that event's histograms" },
	{ 0, "trigger", EVENT_SETTING(trigger), "that event's triggers" },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "Options", options },
	{ "Instead of the events", setting_options },
	{ 0 },
};

static struct error *print_setting(const struct instance *instance, const struct shown_file *file)
{
	__attribute__((cleanup(event_list_release))) struct event_list events = { 0 };
	struct short_text path = strf("%s", file->name);
	const struct event_name *event;

	if (file->event) {
		TRY(event_list_load(&events, instance->tracing));
		TRY(event_list_find_one(&events, file->event, &event));
		path = event_file(event, file->name);
	}
	if (setting_exists(instance->dir, path.text))
		return control_print_file(instance, path.text);
	if (setting_exists(instance->tracing->dir, path.text))
		return error_new(ERR_USAGE, "only the top buffer has %s; leave out -B", path.text);
	return feature_advise(error_new(ERR_UNSUPPORTED, "this kernel has no %s", path.text),
			      FEATURE_FILE, file->name);
}

static struct error *print_events(const struct instance *instance, const struct show_args *args)
{
	auto_buf struct buf heading = { 0 };
	struct short_text file;

	/* It takes no lock, which would keep `start` out of the buffer that it waits on. */
	if (args->pipe && buffer_is_held(instance->tracing, instance->name))
		return error_new(ERR_UNSUPPORTED,
				 "%s, and -p would take events away from it; leave out -p",
				 buffer_describe_holder(instance).text);
	if (args->snapshot)
		TRY(snapshot_file(instance, args->cpu, &file));
	else
		TRY(buffer_cpu_file(instance, args->cpu, args->pipe ? "trace_pipe" : "trace",
				    &file));
	if (args->with_path)
		buf_printf(&heading, "%s/%s\n", instance->tracing->path,
			   instance_path(instance, file.text).text);
	TRY(control_print(&heading));
	return control_print_file(instance, file.text);
}

static struct error *run(void *context, char **operands, int *status)
{
	auto_control struct control control = CONTROL_CLOSED;
	const struct show_args *args = context;

	(void)operands;
	(void)status;
	if (args->pipe && args->snapshot)
		return error_new(ERR_USAGE, "a snapshot has no pipe; give -p or -s, not both");
	if (args->settings.count && (args->pipe || args->snapshot || args->cpu != EVERY_CPU))
		return error_new(ERR_USAGE,
				 "-p, -s and -c choose events, and do not go with a setting");
	TRY(control_open(&control, R_OK, &args->buffer));

	const struct instance *instance = &control.buffers.list.items[0];

	array_for_each(file, &args->settings)
		TRY(print_setting(instance, file));
	return args->settings.count ? NULL : print_events(instance, args);
}

static void release(void *context)
{
	struct show_args *args = context;

	buffer_choice_release(&args->buffer);
	free(args->settings.items);
}

static void init(void *args)
{
	((struct show_args *)args)->cpu = EVERY_CPU;
}

const struct cli_command cmd_show = {
	.name = "show",
	.summary = "print what a kernel buffer holds, or one of its settings",
	.operands = "",
	.groups = groups,
	.args_size = sizeof(struct show_args),
	.init = init,
	.operand = control_refuse_operand,
	.run = run,
	.release = release,
};
