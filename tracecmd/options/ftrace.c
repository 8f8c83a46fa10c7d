// SPDX-License-Identifier: MIT
#include "options/ftrace.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "options/remote-risks.h"
#include "sources/types.h"

#define SPACES " \t\r\n"

static struct ftrace_buffer_config *current_buffer(struct ftrace_config *config)
{
	return config->current_buffer ? &config->instances.items[config->current_buffer - 1]
				      : &config->top;
}

static struct error *check_not_blank(const char *text)
{
	return text[strspn(text, SPACES ",")] ? NULL : error_new(ERR_USAGE, "the value is empty");
}

static struct error *add_word(struct ftrace_words *words, const char *text)
{
	TRY(check_not_blank(text));
	return array_append(&words->list, text + strspn(text, SPACES));
}

/* For what a buffer has only one of. */
static struct error *set_once(const char **field, const char *text, const char *advice)
{
	TRY(check_not_blank(text));
	if (*field && strcmp(*field, text) && !cli_overrides(text, *field))
		return error_new(ERR_USAGE, "both %s and %s were given; %s", *field, text, advice);
	*field = text;
	return NULL;
}

struct ftrace_event_config *ftrace_options_add_event(struct ftrace_config *config, const char *text)
{
	struct ftrace_event_config *event = array_push(&current_buffer(config)->events);

	if (event)
		event->pattern = text;
	return event;
}

static struct error *add_presets(const char *text, void *field)
{
	struct source_configs *configs = field;

	return presets_choose(&configs->presets, text, current_buffer(&configs->ftrace));
}

static struct error *add_event(const char *text, void *field)
{
	struct ftrace_config *config = field;

	TRY(check_not_blank(text));

	struct ftrace_event_config *event = ftrace_options_add_event(config, text);

	if (!event)
		return error_nomem();
	event->excluded = config->is_excluding;
	return NULL;
}

/* That @text is for. One in a file of options is out of the command line's reach. */
static struct ftrace_event_config *last_event(struct ftrace_config *config, const char *text)
{
	struct ftrace_buffer_config *buffer = current_buffer(config);
	struct ftrace_event_config *event =
		buffer->events.count ? &buffer->events.items[buffer->events.count - 1] : NULL;

	return event && !cli_overrides(text, event->pattern) ? event : NULL;
}

static struct error *no_event_yet(void)
{
	return error_new(ERR_USAGE, "must come after the -e that it is for");
}

static struct error *add_filter(const char *text, void *config)
{
	struct ftrace_event_config *event = last_event(config, text);

	return event ? add_word(&event->filters, text) : no_event_yet();
}

static struct error *add_trigger(const char *text, void *config)
{
	struct ftrace_event_config *event = last_event(config, text);

	if (text[strspn(text, SPACES)] == '!' || strchr(text, '\n'))
		return error_new(ERR_USAGE, "give one trigger to add, on one line and with no '!'");
	return event ? add_word(&event->triggers, text) : no_event_yet();
}

static struct error *add_pids(const char *text, void *config)
{
	struct ftrace_buffer_config *buffer = current_buffer(config);
	auto_free char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return error_nomem();
	TRY(check_not_blank(text));
	for (const char *word; (word = strtok_r(NULL, SPACES ",", &rest));) {
		int64_t number;

		TRY(parse_integer(word, 1, INT32_MAX, &number));
		TRY(array_append(&buffer->pids, number));
	}
	return NULL;
}

static struct error *set_tracer(const char *text, void *config)
{
	return set_once(&current_buffer(config)->tracer, text,
			"a buffer has one tracer, so add another buffer with -B");
}

static struct error *add_function_to(struct ftrace_words *words, const char *text)
{
	/* The kernel would take it as an order to remove something. */
	if (text[strspn(text, SPACES)] == '!')
		return error_new(ERR_USAGE, "'%s' starts with '!'; leave functions out with -n",
				 text);
	return add_word(words, text);
}

static struct error *add_function(const char *text, void *config)
{
	return add_function_to(&current_buffer(config)->functions, text);
}

static struct error *add_excluded_function(const char *text, void *config)
{
	return add_function_to(&current_buffer(config)->excluded_functions, text);
}

static struct error *set_module(const char *text, void *config)
{
	return set_once(&current_buffer(config)->module, text, "for several, use -l ':mod:NAME'");
}

static struct error *add_option(const char *text, void *config)
{
	return add_word(&current_buffer(config)->options, text);
}

static struct error *add_stack_traces(const char *text, void *config)
{
	(void)text;
	return add_option("stacktrace", config);
}

static struct error *add_profile(const char *text, void *config)
{
	(void)text;
	current_buffer(config)->is_profiled = true;
	return NULL;
}

static struct error *add_hook(const char *text, void *config)
{
	struct event_hooks *hooks = &current_buffer(config)->hooks;

	TRY(event_hooks_add(hooks, text));

	const struct event_hook *hook = &hooks->list.items[hooks->list.count - 1];

	/* Its events join those of -e, where such a name would be loaded as a program. */
	if (path_is_scriptlet(hook->start.pattern) || path_is_scriptlet(hook->end.pattern))
		return error_new(ERR_USAGE, "a hook joins two kernel events, not a scriptlet");
	return NULL;
}

static struct error *add_graph_function(const char *text, void *words)
{
	return add_function_to(words, text);
}

static struct error *disable_ftrace(const char *text, void *field)
{
	struct ftrace_config *config = field;

	(void)text;
	config->no_function_trace = config->disable_ftrace = true;
	return NULL;
}

/* The buffers may hold events that are no longer enabled, so every format is needed. */
static struct error *continue_trace(const char *text, void *field)
{
	struct ftrace_config *config = field;

	(void)text;
	config->continues = config->keep = config->all_formats = true;
	return NULL;
}

static struct error *choose_buffer(const char *text, void *field)
{
	struct ftrace_config *config = field;
	bool is_negated = config->is_excluding;

	config->is_excluding = false;
	for (config->current_buffer = 1; config->current_buffer <= config->instances.count;
	     config->current_buffer++)
		if (!strcmp(current_buffer(config)->name, text))
			return NULL;
	if (!array_push(&config->instances))
		return error_nomem();
	current_buffer(config)->name = text;
	current_buffer(config)->is_negated = is_negated;
	return NULL;
}

static struct error *parse_buffer_size(const char *text, uint64_t *size)
{
	TRY(parse_size(text, KiB, size));
	if (*size < KiB || *size > 1024 * GiB)
		return error_new(ERR_USAGE, "%s is not between 1 KiB and 1 TiB", text);
	return NULL;
}

static struct error *set_size(const char *text, void *config)
{
	return parse_buffer_size(text, &current_buffer(config)->size);
}

static struct error *set_subbuf_size(const char *text, void *config)
{
	return parse_buffer_size(text, &current_buffer(config)->subbuf_size);
}

/* Hexadecimal, with the commas that the kernel prints between groups of 32 CPUs. */
static struct error *parse_mask(const char *text, struct cpu_set *cpus)
{
	const char *digits = strncasecmp(text, "0x", 2) ? text : text + 2;
	uint32_t cpu = 0;

	for (size_t i = strlen(digits); i--;) {
		const char digit[] = { digits[i], '\0' };

		if (*digit == ',' && cpu && cpu % 32 == 0)
			continue;
		if (!isxdigit((unsigned char)*digit) || cpu >= MAX_CPUS)
			return error_new(
				ERR_USAGE,
				"'%s' is not a hexadecimal mask; 5 means CPUs 0 and 2, and "
				"-1 means all",
				text);

		unsigned long bits = strtoul(digit, NULL, 16);

		for (int bit = 0; bit < 4; bit++, cpu++)
			if (bits >> bit & 1)
				cpu_set_add(cpus, cpu);
	}
	if (!cpu_set_count(cpus))
		return error_new(ERR_USAGE, "the mask '%s' holds no CPU; 1 means CPU 0", text);
	return NULL;
}

static struct error *set_cpus(const char *text, void *config)
{
	struct ftrace_buffer_config *buffer = current_buffer(config);

	buffer->cpus = (struct cpu_set){ 0 };
	buffer->all_cpus = !strcmp(text, "-1");
	return buffer->all_cpus ? NULL : parse_mask(text, &buffer->cpus);
}

static struct error *set_clock(const char *text, void *field)
{
	return set_once(field, text, "all buffers share one clock, so that they can be merged");
}

static struct error *parse_depth(const char *text, void *field)
{
	int64_t depth;

	TRY(parse_integer(text, 0, INT32_MAX, &depth));
	*(struct ftrace_number *)field = (struct ftrace_number){ true, depth };
	return NULL;
}

static struct error *parse_timing(const char *text, void *field)
{
	uint64_t ns;

	TRY(parse_time(text, NSEC_PER_USEC, &ns));
	if (ns % NSEC_PER_USEC)
		return error_new(ERR_USAGE, "the kernel takes only whole microseconds, not %s",
				 text);
	*(struct ftrace_number *)field = (struct ftrace_number){ true, ns / NSEC_PER_USEC };
	return NULL;
}

static struct error *set_condition(const char *text, void *field)
{
	struct ftrace_condition *condition = field, parsed;

	TRY(ftrace_condition_parse(text, &parsed));
	free(condition->event);
	*condition = parsed;
	return NULL;
}

#define FIELD(name) offsetof(struct ftrace_config, name)
#define VALUE(function) CLI_ACTION(CLI_VALUE, function)
#define NO_VALUE(function) CLI_ACTION(CLI_NO_VALUE, function)

const struct cli_option preset_options[] = {
	{ 0, "preset", VALUE(add_presets), 0, "NAME",
	  "record the set default, cpu, io, rt or spans", REMOTE_SAFE, risk_of_presets },
	{ 0 },
};

const struct cli_option ftrace_event_options[] = {
	{ 'e', NULL, VALUE(add_event), 0, "EVENT", "record a system, an event, a glob, or all",
	  REMOTE_SAFE, risk_of_event },
	{ 'f', NULL, VALUE(add_filter), 0, "FILTER", "filter the events of the last -e",
	  REMOTE_SAFE, risk_of_filter },
	{ 'R', NULL, VALUE(add_trigger), 0, "TRIGGER", "set a trigger on the events of the last -e",
	  REMOTE_SAFE, risk_of_trigger },
	{ 'v', NULL, &cli_flag, offsetof(struct ftrace_config, is_excluding), NULL,
	  "leave out the events of each later -e", REMOTE_SAFE },
	{ 'i', NULL, &cli_flag, FIELD(ignore_missing_events), NULL,
	  "ignore events that this kernel lacks", REMOTE_SAFE },
	{ 'T', NULL, NO_VALUE(add_stack_traces), 0, NULL, "add a kernel stack trace to each event",
	  REMOTE_SAFE },
	{ 0, "profile", NO_VALUE(add_profile), 0, NULL,
	  "record the events, stacks and calls of a profile", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 'S', NULL, &cli_flag, FIELD(profiles_only_named), NULL,
	  "profile only what -e, -H and -p name", REMOTE_SAFE },
	{ 'H', NULL, VALUE(add_hook), 0, "START/END",
	  "record two events, to time from START,FIELD/END,FIELD", REMOTE_SAFE },
	{ 0 },
};

const struct cli_option ftrace_task_options[] = {
	{ 'F', NULL, &cli_flag, FIELD(only_workload), NULL,
	  "record only the command and its threads", REMOTE_SAFE | REMOTE_NEEDS_COMMAND },
	{ 'P', NULL, VALUE(add_pids), 0, "PID", "record only this process and its threads",
	  REMOTE_SAFE },
	{ 'c', NULL, &cli_flag, FIELD(follow_children), NULL, "with -F or -P, record children too",
	  REMOTE_SAFE },
	{ 0, "no-filter", &cli_flag, FIELD(record_recorder), NULL,
	  "record flyrec's own threads too", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 0, "cmdlines-size", &cli_count, FIELD(cmdlines_size), "COUNT",
	  "how many task names the kernel keeps", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 0 },
};

const struct cli_option ftrace_tracer_options[] = {
	{ 'p', NULL, VALUE(set_tracer), 0, "TRACER", "run a tracer, such as function_graph",
	  REMOTE_SAFE, risk_of_tracer },
	{ 'l', NULL, VALUE(add_function), 0, "FUNCTION", "trace only these functions", REMOTE_SAFE,
	  risk_of_function },
	{ 'n', NULL, VALUE(add_excluded_function), 0, "FUNCTION", "do not trace these functions",
	  REMOTE_SAFE, risk_of_function },
	{ 'g', NULL, VALUE(add_graph_function), FIELD(graph_functions), "FUNCTION",
	  "graph only these functions and what they call", REMOTE_SAFE, risk_of_function },
	{ 0, "module", VALUE(set_module), 0, "MODULE", "narrow -l and -n to this module",
	  REMOTE_SAFE | TRACE_CMD_HAS, risk_of_function },
	{ 0, "func-stack", &cli_flag, FIELD(function_stacks), NULL,
	  "add a stack trace to each function of -l", REMOTE_TRUSTED | TRACE_CMD_HAS },
	{ 0, "max-graph-depth", VALUE(parse_depth), FIELD(max_graph_depth), "DEPTH",
	  "graph calls only this deep", REMOTE_SAFE | TRACE_CMD_HAS },
	{ 'O', NULL, VALUE(add_option), 0, "OPTION",
	  "set a trace option, or clear it with noOPTION", REMOTE_SAFE, risk_of_trace_option },
	{ 'd', NULL, &cli_flag, FIELD(no_function_trace), NULL,
	  "keep other tracers from tracing functions", REMOTE_SAFE },
	{ 'D', NULL, NO_VALUE(disable_ftrace), 0, NULL, "like -d, and stop all function tracing",
	  REMOTE_TRUSTED },
	{ 0 },
};

#define TIMING(name) VALUE(parse_timing), FIELD(timings[name]), "TIME"

const struct cli_option ftrace_timing_options[] = {
	{ 0, "threshold", TIMING(TIMING_THRESHOLD), "ignore latencies, noise or calls below TIME",
	  REMOTE_SAFE },
	{ 0, "period", TIMING(TIMING_PERIOD), "how often timerlat, osnoise or hwlat measures",
	  REMOTE_SAFE },
	{ 0, "runtime", TIMING(TIMING_RUNTIME),
	  "for how much of each period osnoise or hwlat spins", REMOTE_SAFE },
	{ 0, "stop-above", TIMING(TIMING_STOP), "stop at this interrupt latency, or single noise",
	  REMOTE_SAFE },
	{ 0, "stop-above-total", TIMING(TIMING_STOP_TOTAL),
	  "stop at this thread latency, or noise in a period", REMOTE_SAFE },
	{ 0, "stack-above", TIMING(TIMING_STACK),
	  "add timerlat's stack trace at this thread latency", REMOTE_SAFE },
	{ 0 },
};

const struct cli_option ftrace_buffer_options[] = {
	{ 'B', NULL, VALUE(choose_buffer), 0, "NAME", "apply what follows to this instance",
	  REMOTE_NEVER_SENT },
	{ 'b', NULL, VALUE(set_size), 0, "SIZE", "the buffer's size for each CPU (KiB if bare)",
	  REMOTE_SAFE | TRACE_CMD_WANTS_KIB },
	{ 0, "subbuf-size", VALUE(set_subbuf_size), 0, "SIZE",
	  "the size of the buffer's pages (KiB if bare)",
	  REMOTE_SAFE | TRACE_CMD_HAS | TRACE_CMD_WANTS_KIB },
	{ 'M', NULL, VALUE(set_cpus), 0, "MASK", "record only these CPUs, in hexadecimal",
	  REMOTE_SAFE },
	{ 'C', NULL, VALUE(set_clock), FIELD(clock), "CLOCK", "the trace clock, such as mono",
	  REMOTE_SAFE | REMOTE_SETS_CLOCK | REMOTE_USEFUL_LOCALLY },
	{ 0 },
};

const struct cli_option ftrace_window_options[] = {
	{ 0, "start-on", VALUE(set_condition), FIELD(start_on), "CONDITION",
	  "record only after EVENT, or 'EVENT if FILTER'", REMOTE_SAFE, risk_of_filter },
	{ 0, "stop-on", VALUE(set_condition), FIELD(stop_on), "CONDITION",
	  "end the recording at EVENT, or 'EVENT if FILTER'", REMOTE_SAFE, risk_of_filter },
	{ 0 },
};

const struct cli_option ftrace_record_options[] = {
	{ 0, "private", &cli_flag, FIELD(is_private), NULL,
	  "use an instance, and change nothing machine-wide", REMOTE_SAFE },
	{ 'k', NULL, &cli_flag, FIELD(keep), NULL, "keep the kernel's settings afterwards",
	  REMOTE_TRUSTED },
	{ 'K', NULL, NO_VALUE(continue_trace), 0, NULL,
	  "go on with the buffers' events and settings; implies -k", REMOTE_TRUSTED },
	{ 'a', NULL, &cli_flag, FIELD(all_formats), NULL, "save the formats of all events",
	  REMOTE_SAFE },
	{ 0, "date", &cli_flag, FIELD(date), NULL, "have reports show the time since 1970",
	  REMOTE_SAFE | REMOTE_ALL_HOSTS | REMOTE_STORES_DATE | TRACE_CMD_HAS },
	{ 0, "tsc2nsec", &cli_flag, FIELD(tsc2nsec), NULL,
	  "use the CPU's counter, shown as nanoseconds",
	  REMOTE_SAFE | REMOTE_SETS_CLOCK | TRACE_CMD_HAS },
	{ 0, "proc-map", &cli_flag, FIELD(proc_maps), NULL,
	  "save the address maps of the command and -P", REMOTE_TRUSTED | TRACE_CMD_HAS },
	{ 0, "lift-kptr-restrict", &cli_flag, FIELD(show_symbols), NULL,
	  "save the kernel's symbols even where they are hidden", REMOTE_TRUSTED },
	{ 0 },
};
