// SPDX-License-Identifier: MIT
#include "sources/presets.h"

#include "sources/types.h"

/* Primes, so that sampling does not run in step with the tick. */
#define PROFILE_HZ 997
#define FALLBACK_HZ 97
#define FALLBACK_COUNTERS "cpu,mem"

#define BASIC_EVENTS (EVENTS_SCHEDULING | EVENTS_INTERRUPTS)
#define WAIT_EVENTS (BASIC_EVENTS | EVENTS_TIMERS | EVENTS_WAIT_STACKS)

/* Each also records the command's spans. */
static const struct preset {
	const char *name;
	const char *purpose;
	unsigned int event_sets;
	uint32_t sample_hz;
} presets[] = {
	{ "default", "why a program was slow", WAIT_EVENTS | EVENTS_BLOCK | EVENTS_WAITING_CALLS },
	{ "cpu", "where CPU time goes", BASIC_EVENTS | EVENTS_POWER, PROFILE_HZ },
	{ "io", "waits for disks and file systems",
	  WAIT_EVENTS | EVENTS_BLOCK | EVENTS_FILE_SYSTEMS | EVENTS_OWN_SYSCALLS },
	{ "rt", "real-time latency",
	  WAIT_EVENTS | EVENTS_PREEMPTION | EVENTS_POWER | EVENTS_WAITING_CALLS },
	{ "spans", "only a program's own annotations" },
};

#define for_each_preset(item)                                                               \
	for (const struct preset *(item) = presets; (item) < presets + ARRAY_SIZE(presets); \
	     (item)++)

static unsigned int bit_of(const struct preset *preset)
{
	return 1U << (preset - presets);
}

/* All the presets of @bits as one, with no name. */
static struct preset join(unsigned int bits)
{
	struct preset all = { 0 };

	for_each_preset(preset) {
		if (!(bits & bit_of(preset)))
			continue;
		all.event_sets |= preset->event_sets;
		all.sample_hz = MAX(all.sample_hz, preset->sample_hz);
	}
	return all;
}

static struct error *refuse_name(const char *name, size_t len)
{
	auto_buf struct buf names = { 0 };

	for_each_preset(preset)
		buf_printf(&names, "%s%s", names.len ? ", " : "", preset->name);
	return error_new(ERR_USAGE, "there is no preset '%.*s'; choose from %s", (int)len, name,
			 buf_string(&names));
}

static struct error *parse_names(const char *names, unsigned int *bits)
{
	do {
		size_t len = strcspn(names, ",");
		unsigned int bit = 0;

		for_each_preset(preset)
			if (strlen(preset->name) == len && !strncasecmp(preset->name, names, len))
				bit = bit_of(preset);
		if (!bit)
			return refuse_name(names, len);
		*bits |= bit;
		names += len;
	} while (*names++);
	return NULL;
}

struct error *presets_choose(struct preset_choice *choice, const char *names,
			     struct ftrace_buffer_config *buffer)
{
	unsigned int bits = 0;

	TRY(parse_names(names, &bits));
	choice->chosen |= bits;
	buffer->event_sets |= join(bits).event_sets;
	return NULL;
}

bool presets_take_samples(const char *names)
{
	unsigned int bits = 0;

	error_free(parse_names(names, &bits));
	return join(bits).sample_hz;
}

/* -B, and the options of function tracing, show that the user has something else in mind. */
static bool is_anything_chosen(const struct source_configs *configs)
{
	const struct ftrace_config *ftrace = &configs->ftrace;
	const struct ftrace_buffer_config *top = &ftrace->top;

	return sources_want_soft(configs) || ftrace_buffer_chooses_events(top) || top->tracer ||
	       ftrace->continues || ftrace->instances.count || top->functions.list.count ||
	       top->excluded_functions.list.count || top->module ||
	       ftrace->graph_functions.list.count || ftrace->function_stacks;
}

bool presets_are_wanted(const struct source_configs *configs)
{
	return configs->presets.chosen ||
	       (configs->presets.has_default && !is_anything_chosen(configs));
}

static struct ftrace_buffer_config *buffer_at(struct ftrace_config *ftrace, size_t place)
{
	return place ? &ftrace->instances.items[place - 1] : &ftrace->top;
}

/* Whether more than a preset needs ftrace, so that it is an error to do without. */
static bool insists_on_ftrace(struct ftrace_config *ftrace)
{
	for (size_t i = 0; i <= ftrace->instances.count; i++)
		if (buffer_at(ftrace, i)->tracer ||
		    ftrace_buffer_chooses_events(buffer_at(ftrace, i)))
			return true;
	return ftrace->continues || ftrace_config_awaits_events(ftrace);
}

static bool names_processes(struct ftrace_config *ftrace)
{
	for (size_t i = 0; i <= ftrace->instances.count; i++)
		if (buffer_at(ftrace, i)->pids.count)
			return true;
	return false;
}

static bool follows_tasks(struct ftrace_config *ftrace)
{
	return ftrace->only_workload || names_processes(ftrace);
}

/* Takes @err, which is why. */
static void leave_out(struct preset_choice *choice, const char *what, struct error *err)
{
	buf_printf(&choice->left_out, "%s%s are left out: %s", choice->left_out.len ? "\n" : "",
		   what, error_message(err));
	error_free(err);
}

static void drop_kernel_events(struct ftrace_config *ftrace, const char *program)
{
	for (size_t i = 0; i <= ftrace->instances.count; i++) {
		struct ftrace_buffer_config *buffer = buffer_at(ftrace, i);

		buffer->event_sets = 0;
		/* All are exclusions, which own nothing. */
		buffer->events.count = 0;
	}
	/* A user may watch only their own tasks. */
	if (program && !follows_tasks(ftrace))
		ftrace->only_workload = ftrace->follow_children = true;
}

static void add_samples(struct source_configs *configs, uint32_t hz, bool with_switches)
{
	struct perf_config *perf = &configs->perf;
	bool is_for_tasks = follows_tasks(&configs->ftrace);
	struct error *err = perf->sample_hz ? NULL : perf_check_sampling(is_for_tasks, &hz);

	if (err) {
		leave_out(&configs->presets,
			  with_switches ? "samples and context switches" : "samples", err);
		return;
	}
	perf->sample_hz = perf->sample_hz ?: hz;
	perf->records_switches = with_switches && is_for_tasks;
}

static void add_spans(struct source_configs *configs, const char *program, bool is_optional)
{
	struct annotation_config *annotations = &configs->annotations;

	if (annotations->is_wanted || annotations->python.is_wanted)
		return;
	annotations->is_wanted = true;
	annotations->is_optional = is_optional;
	annotations->searches = !program || names_processes(&configs->ftrace);
}

/* Without a command or -P, a preset for I/O can only mean the system calls of all tasks. */
static void widen_syscalls(struct ftrace_config *ftrace)
{
	for (size_t i = 0; i <= ftrace->instances.count; i++)
		if (buffer_at(ftrace, i)->event_sets & EVENTS_OWN_SYSCALLS)
			buffer_at(ftrace, i)->event_sets |= EVENTS_ALL_SYSCALLS;
}

struct error *presets_apply(struct source_configs *configs, const char *program)
{
	struct preset_choice *choice = &configs->presets;
	struct ftrace_config *ftrace = &configs->ftrace;

	ftrace->explains_noise = choice->has_default || choice->chosen;
	if (!presets_are_wanted(configs))
		return NULL;
	if (!choice->chosen)
		TRY(presets_choose(choice, presets[0].name, &ftrace->top));

	struct preset all = join(choice->chosen);
	bool is_only_spans = !all.event_sets;
	struct error *refusal =
		is_only_spans || insists_on_ftrace(ftrace) ? NULL : ftrace_check_access();

	if (refusal) {
		leave_out(choice, "the kernel's events", refusal);
		drop_kernel_events(ftrace, program);
		if (!choice->forbids_samples)
			add_samples(configs, all.sample_hz ?: FALLBACK_HZ, true);
		TRY(system_config_add_groups(&configs->system, FALLBACK_COUNTERS));
	} else if (all.sample_hz && ftrace_config_can_share_clock(ftrace)) {
		add_samples(configs, all.sample_hz, false);
	}
	if (!program && !follows_tasks(ftrace))
		widen_syscalls(ftrace);
	if (is_only_spans || ftrace_config_can_share_clock(ftrace))
		add_spans(configs, program, !is_only_spans);
	ftrace->found_sets = &choice->found_sets;
	return buf_check(&choice->left_out);
}

void presets_describe(const struct source_configs *configs, struct buf *out)
{
	const struct preset_choice *choice = &configs->presets;
	const char *joint = " (preset ";

	/* The name "spans" says all. */
	if (!join(choice->chosen).event_sets)
		return;
	buf_puts(out, "recording ");
	event_sets_describe(choice->found_sets, out);
	if (configs->perf.records_switches)
		buf_puts(out, "context switches, ");
	if (configs->perf.sample_hz)
		buf_printf(out, "samples at %u Hz, ", configs->perf.sample_hz);
	if (configs->system.groups)
		buf_puts(out, "system counters, ");
	buf_puts(out, configs->annotations.is_wanted ? "spans" : "markers");
	for_each_preset(preset) {
		if (!(choice->chosen & bit_of(preset)))
			continue;
		buf_printf(out, "%s%s", joint, preset->name);
		joint = ",";
	}
	buf_putc(out, ')');
}

void preset_choice_release(struct preset_choice *choice)
{
	buf_release(&choice->left_out);
}

struct error *presets_list_names(struct buf *out)
{
	for_each_preset(preset)
		buf_printf(out, "\t%s, for %s\n", preset->name, preset->purpose);
	return buf_check(out);
}

struct error *presets_list(struct buf *out)
{
	for_each_preset(preset) {
		auto_buf struct buf patterns = { 0 };

		buf_printf(out, "%s: %s\n\trecords ", preset->name, preset->purpose);
		event_sets_describe(preset->event_sets, out);
		if (preset->sample_hz)
			buf_printf(out, "samples at %u Hz, ", preset->sample_hz);
		buf_puts(out, "spans\n");
		event_sets_list(preset->event_sets, &patterns);
		TRY(buf_check(&patterns));
		if (patterns.len)
			buf_printf(out, "\tevents %.*s\n", (int)patterns.len - 1, patterns.data);
	}
	return buf_check(out);
}
