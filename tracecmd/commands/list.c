// SPDX-License-Identifier: MIT
/* list, and options, which is list -O. */
#include "commands/commands.h"
#include "commands/control.h"
#include "format/compression.h"
#include "kernel/inventory.h"
#include "kernel/probes/binary.h"
#include "kernel/probes/functions.h"
#include "kernel/probes/usdt.h"
#include "output/report/plugin-list.h"
#include "sources/bpf.h"
#include "sources/perf.h"
#include "sources/presets.h"
#include "sources/system.h"

/* In the order of printing. */
enum part {
	PART_EVENTS,
	PART_TRACERS,
	PART_OPTIONS,
	PART_PLUGINS,
	PART_PLUGIN_OPTIONS,
	PART_FUNCTIONS,
	PART_KPROBES,
	PART_INSTANCES,
	PART_CLOCKS,
	PART_SYSTEMS,
	PART_COMPRESSIONS,
	PART_PERF_COUNTERS,
	PART_SCRIPTLETS,
	PART_SYSTEM_COUNTERS,
	PART_PRESETS,
	PART_PRESET_NAMES,
	PART_LIMIT,
};

struct list_args {
	bool wanted[PART_LIMIT];
	struct event_query events;
	const char *functions;
	bool with_prototypes;
	const char *kprobes;
	const char *binary;
	const char *usdt_binary;
	const char **last_pattern; /* of the last -e or -f: where an operand goes */
};

static struct error *list_events(const struct tracing *tracing, const struct list_args *args,
				 struct buf *out)
{
	return inventory_events(tracing, &args->events, out);
}

static struct error *list_functions(const struct tracing *tracing, const struct list_args *args,
				    struct buf *out)
{
	if (args->with_prototypes)
		return probe_functions_list(tracing, args->functions, false, out);
	return inventory_functions(tracing, args->functions, out);
}

static struct error *list_kprobes(const struct tracing *tracing, const struct list_args *args,
				  struct buf *out)
{
	return probe_functions_list(tracing, args->kprobes, true, out);
}

static struct error *list_options(const struct tracing *tracing, struct buf *out)
{
	return inventory_options(tracing->dir, "", out);
}

static struct error *list_compressions(struct buf *out)
{
	static const enum compression all[] = { COMPRESSION_ZSTD, COMPRESSION_ZLIB };

	buf_puts(out, "Supported compression algorithms:\n");
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		buf_printf(out, "\t%s, %s\n", compression_name(all[i]),
			   compression_version(all[i]));
	return NULL;
}

/* Each has one of the three. The last kind needs neither tracefs nor root. */
static const struct {
	struct error *(*search)(const struct tracing *tracing, const struct list_args *args,
				struct buf *out);
	struct error *(*of_kernel)(const struct tracing *tracing, struct buf *out);
	struct error *(*of_flyrec)(struct buf *out);
} parts[PART_LIMIT] = {
	[PART_EVENTS] = { .search = list_events },
	[PART_TRACERS] = { .of_kernel = inventory_tracers },
	[PART_OPTIONS] = { .of_kernel = list_options },
	[PART_PLUGINS] = { .of_flyrec = plugin_list_files },
	[PART_PLUGIN_OPTIONS] = { .of_flyrec = plugin_list_options },
	[PART_FUNCTIONS] = { .search = list_functions },
	[PART_KPROBES] = { .search = list_kprobes },
	[PART_INSTANCES] = { .of_kernel = inventory_instances },
	[PART_CLOCKS] = { .of_kernel = inventory_clocks },
	[PART_SYSTEMS] = { .of_kernel = inventory_systems },
	[PART_COMPRESSIONS] = { .of_flyrec = list_compressions },
	[PART_PERF_COUNTERS] = { .of_flyrec = perf_list_counters },
	[PART_SCRIPTLETS] = { .of_flyrec = scriptlet_list_support },
	[PART_SYSTEM_COUNTERS] = { .of_flyrec = system_list_counters },
	[PART_PRESETS] = { .of_flyrec = presets_list },
	[PART_PRESET_NAMES] = { .of_flyrec = presets_list_names },
};

/* What is printed when no part is asked for. */
static const struct {
	const char *heading;
	enum part part;
} overview[] = {
	{ "event systems:\n", PART_SYSTEMS },
	{ "events:\n", PART_EVENTS },
	{ "\ntracers:\n", PART_TRACERS },
	{ "\noptions:\n", PART_OPTIONS },
	{ "", PART_COMPRESSIONS },
	{ "\npresets:\n", PART_PRESET_NAMES },
};

static struct error *take_pattern(const char *text, void *context)
{
	struct list_args *args = context;

	if (!args->last_pattern)
		return error_new(
			ERR_USAGE,
			"unexpected '%s'; put -e before it to find events, or -f for functions",
			text);
	if (*args->last_pattern)
		return error_new(
			ERR_USAGE,
			"'%s' and '%s' are two expressions; give one, quoted, such as 'a|b'",
			*args->last_pattern, text);
	*args->last_pattern = text;
	return NULL;
}

static struct error *want_events(const char *text, void *context)
{
	struct list_args *args = context;

	args->wanted[PART_EVENTS] = true;
	args->last_pattern = &args->events.pattern;
	return text ? take_pattern(text, args) : NULL;
}

static struct error *want_functions(const char *text, void *context)
{
	struct list_args *args = context;

	args->wanted[PART_FUNCTIONS] = true;
	args->last_pattern = &args->functions;
	return text ? take_pattern(text, args) : NULL;
}

static struct error *want_kprobes(const char *text, void *context)
{
	struct list_args *args = context;

	args->wanted[PART_KPROBES] = true;
	args->last_pattern = &args->kprobes;
	return text ? take_pattern(text, args) : NULL;
}

#define FIELD(name) offsetof(struct list_args, name)
#define WANT(part) &cli_flag, FIELD(wanted[part]), NULL

static const struct cli_option options[] = {
	{ 'e', NULL, CLI_ACTION(CLI_OPTIONAL_VALUE, want_events), 0, " REGEX",
	  "events: all, or those whose name or system matches" },
	{ 'F', NULL, &cli_flag, FIELD(events.fields), NULL, "with -e, their fields" },
	{ 0, "full", &cli_flag, FIELD(events.print_format), NULL,
	  "with -e, their fields and print formats" },
	{ 'l', NULL, &cli_flag, FIELD(events.filter), NULL, "with -e, their filters" },
	{ 'R', NULL, &cli_flag, FIELD(events.triggers), NULL, "with -e, their triggers" },
	{ 's', NULL, WANT(PART_SYSTEMS), "the systems of events" },
	{ 't', NULL, WANT(PART_TRACERS), "tracers" },
	{ 'p', NULL, WANT(PART_TRACERS), "the same as -t" },
	{ 'o', NULL, WANT(PART_OPTIONS), "trace options, as NAME or noNAME" },
	{ 'f', NULL, CLI_ACTION(CLI_OPTIONAL_VALUE, want_functions), 0, " REGEX",
	  "functions that can be traced: all, or those that match" },
	{ 0, "proto", &cli_flag, FIELD(with_prototypes), NULL,
	  "add the parameters of -f's functions" },
	{ 0, "kprobes", CLI_ACTION(CLI_OPTIONAL_VALUE, want_kprobes), 0, " REGEX",
	  "functions for record --kprobe, with their prototypes" },
	{ 0, "uprobes", &cli_string, FIELD(binary), "FILE",
	  "the functions of a program or library, for record --uprobe" },
	{ 0, "usdt", &cli_string, FIELD(usdt_binary), "FILE",
	  "its static probes, for record --usdt" },
	{ 'B', NULL, WANT(PART_INSTANCES), "instances" },
	{ 'C', NULL, WANT(PART_CLOCKS), "clocks, with the top buffer's in brackets" },
	{ 'P', NULL, WANT(PART_PLUGINS), "the plugins that report loads" },
	{ 'O', NULL, WANT(PART_PLUGIN_OPTIONS), "what report -O takes" },
	{ 'c', NULL, WANT(PART_COMPRESSIONS), "compression algorithms" },
	{ 0, "counters", WANT(PART_PERF_COUNTERS), "the perf counters of record --counter" },
	{ 0, "bpf", WANT(PART_SCRIPTLETS), "what BPF scriptlets need, and whether it is here" },
	{ 0, "sys", WANT(PART_SYSTEM_COUNTERS),
	  "the system counters of record --sys, with their units" },
	{ 0, "presets", WANT(PART_PRESETS), "what each record --preset records" },
	{ 0, "debug", &cli_ignored_flag },
	{ 0 },
};

static struct error *print_part(struct control *control, const struct list_args *args,
				const char *heading, enum part part)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, heading);
	if (parts[part].of_flyrec) {
		TRY(parts[part].of_flyrec(&text));
		return control_print(&text);
	}
	if (control->tracing.dir < 0)
		TRY(control_open(control, R_OK, NULL));
	if (parts[part].search)
		TRY(parts[part].search(&control->tracing, args, &text));
	else
		TRY(parts[part].of_kernel(&control->tracing, &text));
	return control_print(&text);
}

static struct error *print_binaries(const struct list_args *args)
{
	auto_buf struct buf text = { 0 };

	if (args->binary)
		TRY(binary_list(args->binary, &text));
	if (args->usdt_binary)
		TRY(usdt_list(args->usdt_binary, &text));
	return control_print(&text);
}

static struct error *run(void *context, char **operands, int *status)
{
	auto_control struct control control = CONTROL_CLOSED;
	struct list_args *args = context;
	struct event_query *events = &args->events;

	(void)operands;
	(void)status;
	events->fields |= events->print_format;
	if ((events->fields || events->filter || events->triggers) && !args->wanted[PART_EVENTS])
		return error_new(
			ERR_USAGE,
			"-F, --full, -l and -R show more of events; choose those with -e REGEX");
	if (args->with_prototypes && !args->wanted[PART_FUNCTIONS])
		print_message("--proto has no effect without -f");
	for (enum part part = 0; part < PART_LIMIT; part++)
		if (args->wanted[part])
			TRY(print_part(&control, args, "", part));
	if (args->binary || args->usdt_binary)
		return print_binaries(args);
	if (memchr(args->wanted, true, sizeof(args->wanted)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(overview); i++)
		TRY(print_part(&control, args, overview[i].heading, overview[i].part));
	return NULL;
}

static void want_plugin_options(void *args)
{
	((struct list_args *)args)->wanted[PART_PLUGIN_OPTIONS] = true;
}

const struct cli_command cmd_list = {
	.name = "list",
	.summary = "list the kernel's events, tracers, options and functions",
	.operands = "",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.args_size = sizeof(struct list_args),
	.operand = take_pattern,
	.run = run,
};

const struct cli_command cmd_options = {
	.name = "options",
	.summary = "list what report -O takes",
	.operands = "",
	.groups = (const struct cli_group[]){ { "Options", (const struct cli_option[]){ { 0 } } },
					      { 0 } },
	.args_size = sizeof(struct list_args),
	.init = want_plugin_options,
	.operand = control_refuse_operand,
	.run = run,
};
