// SPDX-License-Identifier: MIT
/* The thresholds and periods of tracers, and the CPUs on which osnoise's threads run. */
#include <errno.h>
#include <inttypes.h>

#include "kernel/setting.h"
#include "sources/ftrace/internal.h"

#define THRESHOLD "tracing_thresh"
#define STOP "osnoise/stop_tracing_us"
#define STOP_TOTAL "osnoise/stop_tracing_total_us"
/* timerlat stores a stack from this latency on, if no limit says what a spike is. */
#define USUAL_STACK_US 100

static const char *const flags[TIMING_COUNT] = {
	[TIMING_THRESHOLD] = "--threshold",
	[TIMING_PERIOD] = "--period",
	[TIMING_RUNTIME] = "--runtime",
	[TIMING_STOP] = "--stop-above",
	[TIMING_STOP_TOTAL] = "--stop-above-total",
	[TIMING_STACK] = "--stack-above",
};

static const struct timed_tracer {
	const char *name;
	const char *files[TIMING_COUNT];
} tracers[] = {
	{ "timerlat",
	  {
		  [TIMING_PERIOD] = "osnoise/timerlat_period_us",
		  [TIMING_STOP] = STOP,
		  [TIMING_STOP_TOTAL] = STOP_TOTAL,
		  [TIMING_STACK] = "osnoise/print_stack",
	  } },
	{ "osnoise",
	  {
		  [TIMING_THRESHOLD] = THRESHOLD,
		  [TIMING_PERIOD] = "osnoise/period_us",
		  [TIMING_RUNTIME] = "osnoise/runtime_us",
		  [TIMING_STOP] = STOP,
		  [TIMING_STOP_TOTAL] = STOP_TOTAL,
	  } },
	{ "hwlat",
	  {
		  [TIMING_THRESHOLD] = THRESHOLD,
		  [TIMING_PERIOD] = "hwlat_detector/window",
		  [TIMING_RUNTIME] = "hwlat_detector/width",
	  } },
	{ "function_graph", { THRESHOLD } },
	{ "wakeup", { THRESHOLD } },
	{ "wakeup_rt", { THRESHOLD } },
	{ "wakeup_dl", { THRESHOLD } },
	{ "irqsoff", { THRESHOLD } },
	{ "preemptoff", { THRESHOLD } },
	{ "preemptirqsoff", { THRESHOLD } },
};

static struct error *explain_idle(enum ftrace_timing timing)
{
	auto_buf struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++)
		if (tracers[i].files[timing])
			buf_printf(&names, "%s%s", names.len ? ", " : "", tracers[i].name);
	return error_new(ERR_USAGE, "%s needs -p with one of the tracers that it is for: %s",
			 flags[timing], buf_string(&names));
}

struct error *ftrace_check_timings(struct ftrace_source *ftrace)
{
	const struct ftrace_number *timings = ftrace->config->timings;

	for (enum ftrace_timing timing = 0; timing < TIMING_COUNT; timing++) {
		bool is_used = false;

		for (size_t i = 0; i < ARRAY_SIZE(tracers); i++)
			is_used |= tracers[i].files[timing] &&
				   ftrace_uses_tracer(ftrace, tracers[i].name);
		if (timings[timing].is_given && !is_used)
			return explain_idle(timing);
	}
	return NULL;
}

static struct error *set_timing(struct ftrace_source *ftrace, const struct timed_tracer *tracer,
				enum ftrace_timing timing, uint64_t us)
{
	const char *file = tracer->files[timing];
	/* Every tracer heeds the one threshold. */
	struct error *err = ftrace_share(ftrace, timing == TIMING_THRESHOLD ? NULL : tracer->name,
					 file, strf("%" PRIu64, us).text);

	if (err && error_errno(err) == EINVAL && !strcmp(tracer->name, "timerlat"))
		err = error_advise(err, "timerlat takes a period from 100us to 1s");
	return error_wrap(err, "%s", flags[timing]);
}

/* The kernel refuses a runtime above the period, at each step there and back. */
static struct error *set_duty(struct ftrace_source *ftrace, const struct timed_tracer *tracer)
{
	const struct ftrace_number *timings = ftrace->config->timings;
	uint64_t first_period, old_period, period, runtime;

	if (!timings[TIMING_PERIOD].is_given && !timings[TIMING_RUNTIME].is_given)
		return NULL;
	TRY(setting_read_number(ftrace->tracing.dir, tracer->files[TIMING_PERIOD], &old_period));
	TRY(setting_read_number(ftrace->tracing.dir, tracer->files[TIMING_RUNTIME], &runtime));
	period = timings[TIMING_PERIOD].is_given ? timings[TIMING_PERIOD].value : old_period;
	/* A shorter period keeps the share that is left to other tasks. */
	if (timings[TIMING_RUNTIME].is_given)
		runtime = timings[TIMING_RUNTIME].value;
	else if (period < old_period)
		runtime =
			MAX((uint64_t)((double)period * ((double)runtime / (double)old_period)), 1);
	if (!period || !runtime || runtime > period)
		return error_new(ERR_USAGE,
				 "%s cannot spin for %" PRIu64 "us of every %" PRIu64
				 "us; give a --runtime above 0 and within the --period",
				 tracer->name, runtime, period);
	/* Beside another recording nothing changes now, but the way back may be ours to go. */
	TRY(journal_read_original(ftrace->tracing.journal, tracer->files[TIMING_PERIOD],
				  &first_period));
	if (period >= first_period)
		TRY(set_timing(ftrace, tracer, TIMING_PERIOD, period));
	TRY(set_timing(ftrace, tracer, TIMING_RUNTIME, runtime));
	return period < first_period ? set_timing(ftrace, tracer, TIMING_PERIOD, period) : NULL;
}

/* One that was set by hand is meant to apply, but one that was forgotten would mislead. */
static void warn_of_old_limit(const struct ftrace_source *ftrace, const struct timed_tracer *tracer,
			      enum ftrace_timing timing)
{
	uint64_t us = 0;

	if (timing == TIMING_PERIOD || timing == TIMING_RUNTIME ||
	    ftrace->config->purpose == FTRACE_SET)
		return;
	error_free(setting_read_number(ftrace->tracing.dir, tracer->files[timing], &us));
	if (us)
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "%s is already %" PRIu64 " us, and %s heeds it; %s 0 lifts it",
		       tracer->files[timing], us, tracer->name, flags[timing]);
}

/*
 * Nobody asked for it, so a value that is set already stays, as does one that another recording
 * holds. At a stop in the interrupt, the kernel stores the stack only if the two limits are equal.
 */
static struct error *set_usual_stack(struct ftrace_source *ftrace,
				     const struct timed_tracer *tracer)
{
	const struct ftrace_number *timings = ftrace->config->timings;
	uint64_t us = timings[TIMING_STOP].value ?: timings[TIMING_STOP_TOTAL].value;
	uint64_t original;

	TRY(journal_read_original(ftrace->tracing.journal, tracer->files[TIMING_STACK], &original));
	if (original)
		warn_of_old_limit(ftrace, tracer, TIMING_STACK);
	else
		error_free(set_timing(ftrace, tracer, TIMING_STACK, us ?: USUAL_STACK_US));
	return NULL;
}

static struct error *set_timings_of(struct ftrace_source *ftrace, const struct timed_tracer *tracer)
{
	const struct ftrace_number *timings = ftrace->config->timings;
	bool has_duty = tracer->files[TIMING_RUNTIME];

	if (has_duty)
		TRY(set_duty(ftrace, tracer));
	for (enum ftrace_timing timing = 0; timing < TIMING_COUNT; timing++) {
		bool is_elsewhere =
			(has_duty && (timing == TIMING_PERIOD || timing == TIMING_RUNTIME)) ||
			(timing == TIMING_THRESHOLD && !strcmp(tracer->name, "hwlat"));

		if (!tracer->files[timing])
			continue;
		if (!timings[timing].is_given && timing == TIMING_STACK &&
		    ftrace->config->explains_noise)
			TRY(set_usual_stack(ftrace, tracer));
		else if (!timings[timing].is_given)
			warn_of_old_limit(ftrace, tracer, timing);
		else if (!is_elsewhere)
			TRY(set_timing(ftrace, tracer, timing, timings[timing].value));
	}
	return NULL;
}

static bool runs_osnoise_threads(struct ftrace_buffer *buffer)
{
	const char *tracer = ftrace_tracer_of(buffer);

	return !strcmp(tracer, "osnoise") || !strcmp(tracer, "timerlat");
}

/* -M alone would only hide the other CPUs, on which osnoise would still spin. */
static struct error *confine_threads(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const char *tracer = ftrace_tracer_of(buffer);
	const struct cpu_set *all = &ftrace->tracing.cpus;
	const struct cpu_set *chosen = buffer->config->all_cpus ? all : &buffer->config->cpus;
	auto_buf struct buf list = { 0 };

	if (!runs_osnoise_threads(buffer))
		return NULL;
	/* In the kernel's own form, so that an equal list is seen to be. */
	for (uint32_t cpu = 0; cpu < ftrace->tracing.cpu_count; cpu++) {
		uint32_t first = cpu;

		while (cpu_set_has(chosen, cpu) && cpu_set_has(all, cpu))
			cpu++;
		if (cpu > first)
			buf_printf(&list, "%s%u", list.len ? "," : "", first);
		if (cpu > first + 1)
			buf_printf(&list, "-%u", cpu - 1);
	}
	TRY(buf_check(&list));
	if (!list.len)
		return NULL;
	return error_wrap(ftrace_share(ftrace, tracer, "osnoise/cpus", buf_string(&list)), "-M");
}

struct error *ftrace_set_timings(struct ftrace_source *ftrace)
{
	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++)
		if (ftrace_uses_tracer(ftrace, tracers[i].name))
			TRY(set_timings_of(ftrace, &tracers[i]));
	array_for_each(buffer, &ftrace->buffers)
		TRY(confine_threads(ftrace, buffer));
	return NULL;
}

/*
 * hwlat takes the threshold that it ends with as its next default. That can be seen, and put back,
 * only while it is the tracer.
 */
struct error *ftrace_set_late_timings(struct ftrace_source *ftrace)
{
	const struct ftrace_number *threshold = &ftrace->config->timings[TIMING_THRESHOLD];

	if (!threshold->is_given || !ftrace_uses_tracer(ftrace, "hwlat"))
		return NULL;
	return error_wrap(journal_share(ftrace->tracing.journal, THRESHOLD,
					strf("%" PRIu64, threshold->value).text),
			  "--threshold");
}

/* The limit may be ours or an older one. Without any, a buffer that is off was only paused. */
bool ftrace_has_hit_stop(struct ftrace_source *ftrace)
{
	int dir = ftrace->tracing.dir;

	if (!ftrace->has_started || ftrace->config->saves_on_halt || window_is_waiting(ftrace))
		return false;
	array_for_each(buffer, &ftrace->buffers)
		if (runs_osnoise_threads(buffer) && !instance_is_on(&buffer->instance))
			return !setting_is(dir, STOP, "0") || !setting_is(dir, STOP_TOTAL, "0");
	return false;
}
