// SPDX-License-Identifier: MIT
/* What the trace cannot tell about the path, and how to record it. */
#include "analysis/losses.h"
#include "base/terminal.h"
#include "base/words.h"
#include "output/explain/prose.h"

/* But for the cause, a step with less than this part of the time is not worth a note. */
#define LEAST_SHARE 20
#define MANY_TIMEOUTS 10

enum lack {
	LACKS_SWITCHES,
	LACKS_OTHERS_SWITCHES,
	LACKS_EVENTS, /* that were lost */
	LACKS_CPUS,
	LACKS_TASKS,
	LACKS_STATES,
	LACKS_WAKERS,
	LACKS_PLACE,
	LACKS_DEVICE,
	LACKS_INTERRUPTS,
	LACKS_INTERRUPT_NAME,
	LACKS_TIMER_STACK,
	LACKS_STALL,
	LACKS_IDLE_REASON,
	LACKS_NOISE,
	LACKS_FIRMWARE,
	LACKS_SAMPLES,
	LACKS_SAMPLES_ON_PATH,
	LACKS_FAIRNESS,
	LACKS_LOCK_HOLDER,
	LACKS_HOUSEKEEPING,
	LACK_COUNT
};

static const char *const advice[LACK_COUNT] = {
	[LACKS_SWITCHES] =
		"The trace has no context switches, so it cannot tell running from waiting. "
		"Record as root with --preset default, or -e sched.",
	[LACKS_OTHERS_SWITCHES] =
		"A recording without root shows when the command waited, but not for what or whom. "
		"Record as root to see that.",
	[LACKS_EVENTS] = "Events were lost in that time, and nothing is inferred across a gap. "
			 "Record again with a larger -b.",
	[LACKS_CPUS] =
		"Some CPUs were not recorded, and tasks may have run there. Record without -M.",
	[LACKS_TASKS] = "Only some tasks were recorded, so the path stops at the others. "
			"Record without -F and -P to follow it.",
	[LACKS_STATES] =
		"Part of that time has no switches of the task: it lies at an end of the "
		"trace, or a filter left them out. Record for longer, with all of -e sched.",
	[LACKS_WAKERS] = "The trace does not show what ended a sleep. Record with -e sched_waking "
			 "or --preset default.",
	[LACKS_PLACE] =
		"The trace does not show what a task was waiting in. Record with "
		"-e raw_syscalls for the system call, or --preset io for the stack as well.",
	[LACKS_DEVICE] = "If the task was waiting for a disk, --preset io would record which.",
	[LACKS_INTERRUPTS] =
		"Interrupts were not recorded, and one may be behind a wait for a CPU or a timer. "
		"Record with --preset rt.",
	[LACKS_INTERRUPT_NAME] = "A latency tracer's text does not name interrupts. "
				 "Record with -p timerlat or --preset rt for that.",
	[LACKS_TIMER_STACK] =
		"Either the task had interrupts off, or the firmware or a hypervisor took "
		"the CPU. With -p timerlat --preset rt, a stack shows the first; "
		"-p hwlat measures the second.",
	[LACKS_STALL] =
		"No task and no interrupt had the CPU then. It may have been slow to leave an "
		"idle state (-e cpu_idle shows that), or the firmware or a hypervisor took it "
		"(-p hwlat measures that).",
	[LACKS_IDLE_REASON] =
		"A task also waits on an idle CPU if it is throttled; its cgroup's cpu.stat counts that.",
	[LACKS_NOISE] = "Only the worst noise of each period was recorded, and not its source. "
			"Record with -p osnoise and no -e.",
	[LACKS_FIRMWARE] =
		"hwlat runs with interrupts off, so the time went to an NMI, the firmware or "
		"a hypervisor, which the kernel cannot record.",
	[LACKS_SAMPLES_ON_PATH] =
		"No sample was taken in the time that went to running. Record with a higher --sample HZ.",
	[LACKS_FAIRNESS] =
		"A task waited longer than a fair scheduler lets it. On a CPU that is never idle, a cgroup's limit or "
		"a low weight looks like that; its cpu.stat counts the first.",
	[LACKS_LOCK_HOLDER] =
		"The waits on the futex timed out again and again, so nobody woke it, and the trace does not show who "
		"held the lock. Python's threads wait so for the GIL.",
	[LACKS_HOUSEKEEPING] =
		"A thread of the recorder took that CPU. 'flyrec record --housekeeping CPUS' keeps them to other CPUs.",
	[LACKS_SAMPLES] = "To see which functions were running, record with --preset cpu.",
};

#define LACK(lack) (UINT32_C(1) << (lack))

static bool lacks_cpus(const struct file_state *file)
{
	for (size_t i = 0; i < file->trace->file->buffers.count; i++)
		if (file->buffers[i].lacks_cpus)
			return true;
	return false;
}

/* Why a thread's or a CPU's history may have a hole. */
static uint32_t lacks_of_hole(const struct history *history)
{
	if (!history_has(history, ROLE_SWITCH))
		return LACK(LACKS_SWITCHES);
	if (history->has_gaps)
		return LACK(LACKS_EVENTS);
	if (traces_only_some_tasks(history->file))
		return LACK(LACKS_TASKS);
	return lacks_cpus(history->file) ? LACK(LACKS_CPUS) : LACK(LACKS_STATES);
}

static uint32_t lacks_of_sleep(const struct history *history, const struct path_step *step)
{
	const struct state_detail *detail = step->key.detail;
	bool is_leaf = step->key.kind != STEP_WAIT;
	uint32_t lacks = 0;

	if (detail->source == WAKE_BIRTH || !step->thread->is_seen)
		return is_leaf && step->thread->is_seen ? lacks_of_hole(history) : 0;
	if (!detail->syscall && !detail->stack && !detail->request && !detail->is_timer &&
	    detail->leave_reason != LEFT_STOPPED)
		lacks |= LACK(LACKS_PLACE);
	if (!is_leaf)
		return lacks;
	if (detail->is_timer && step->count >= MANY_TIMEOUTS &&
	    has_prefix(syscall_of(detail) ?: "", "futex"))
		lacks |= LACK(LACKS_LOCK_HOLDER);
	if (detail->source == WAKE_UNKNOWN)
		lacks |= history_has(history, ROLE_WAKING) ? lacks_of_hole(history)
							   : LACK(LACKS_WAKERS);
	if (detail->source == WAKE_TASK && step->other &&
	    !state_before(step->other, step->longest.to))
		lacks |= lacks_of_hole(history);
	if (step->key.kind == STEP_BLOCKED && !detail->is_timer &&
	    !history_has(history, ROLE_BLOCK_COMPLETE))
		lacks |= LACK(LACKS_DEVICE);
	return lacks;
}

static uint32_t lacks_of_step(const struct explanation *e, const struct path_step *step)
{
	const struct history *history = e->history;
	uint32_t interrupts = history_has_interrupts(history) ? 0 : LACK(LACKS_INTERRUPTS);

	if (history_has(history, ROLE_OWN_SWITCH) && step->key.kind != STEP_RUNNING)
		return history->has_gaps ? LACK(LACKS_EVENTS) : LACK(LACKS_OTHERS_SWITCHES);
	switch (step->key.kind) {
	case STEP_WAIT:
	case STEP_SLEEPING:
	case STEP_BLOCKED:
		return lacks_of_sleep(history, step);
	case STEP_RUNNING:
		if (is_spike(e) || e->inner_calls.count || e->profiles[PROFILE_OF_PATH].all.count)
			return 0;
		return history_has(history, ROLE_SAMPLE) ? LACK(LACKS_SAMPLES_ON_PATH)
							 : LACK(LACKS_SAMPLES);
	case STEP_PREEMPTED:
		return (step->is_partial ? lacks_of_hole(history) : 0) |
		       (step->is_unfair ? LACK(LACKS_FAIRNESS) : 0) |
		       (step->other->is_recorder && step->total >= e->path.root.total / LEAST_SHARE
				? LACK(LACKS_HOUSEKEEPING)
				: 0);
	case STEP_PREEMPTION_OFF:
		return interrupts;
	case STEP_TIMER_LATE:
		return interrupts
			       ?: step->other && step->other->info.pid ? LACK(LACKS_TIMER_STACK)
								       : LACK(LACKS_STALL);
	case STEP_IDLE:
		return (interrupts ?: LACK(LACKS_STALL)) | LACK(LACKS_IDLE_REASON);
	case STEP_STALLED:
		return interrupts ?: LACK(LACKS_STALL);
	case STEP_RUNNABLE:
	case STEP_UNKNOWN:
		return lacks_of_hole(history);
	default:
		return 0;
	}
}

static uint32_t find_lacks(const struct explanation *e)
{
	uint32_t lacks = 0;

	if (!e->history)
		return !strcmp(culprit_of(e->cause.largest), "interrupt")
			       ? LACK(LACKS_INTERRUPT_NAME)
			       : 0;
	if (e->subject.type == SUBJECT_PERIOD)
		return strcmp(e->subject.name, "hwlat") ? LACK(LACKS_NOISE) : LACK(LACKS_FIRMWARE);
	array_for_each(slot, &e->path.steps) {
		const struct path_step *step = *slot;
		/* Running is no fault, unless it is most of the time. */
		uint64_t least = step->key.kind == STEP_RUNNING
					 ? e->path.root.total / 2
					 : MAX(e->cause.largest->total / 4 * 3,
					       e->path.root.total / LEAST_SHARE);

		if (step->total >= least || step == e->cause.largest)
			lacks |= lacks_of_step(e, step);
	}
	return lacks;
}

static bool is_whole(const struct explanation *e)
{
	const struct trace_file *file = subject_trace(e)->file;
	const struct analysis *analysis = e->pass.analysis;

	for (size_t i = 0; analysis && i < analysis->stream_count; i++)
		if (analysis->streams[i].gaps &&
		    analysis->streams[i].source->trace_index == e->subject.file)
			return false;
	return !file->incomplete && !trace_file_cut_reason(file) && !count_unmarked_losses(file) &&
	       !trace_file_option(file, ID_UNRECORDED);
}

static struct error *add_note(struct explanation *e, struct buf *words)
{
	const char *note = arena_string(&e->arena, buf_string(words), words->len);

	TRY(buf_check(words));
	words->len = 0;
	return note ? array_append(&e->notes, note) : error_nomem();
}

static struct error *add_notes_on_subject(struct explanation *e, struct buf *words)
{
	if (e->subject.longer_unsure) {
		buf_printf(words, "%s, but %s a gap in which events were lost.",
			   counted(e->subject.longer_unsure, "other seems slower",
				   "others seem slower")
				   .text,
			   e->subject.longer_unsure == 1 ? "it crosses" : "they cross");
		TRY(add_note(e, words));
	}
	if (e->subject.is_only_its_sleep) {
		buf_puts(
			words,
			"That system call has no events, so this is the longest wait that a stack shows in it. --preset io records whole calls.");
		TRY(add_note(e, words));
	}
	if (e->namesakes) {
		buf_printf(words, "%s that name or pid. This is the one that was delayed most.",
			   counted(e->namesakes, "other task has", "other tasks have").text);
		TRY(add_note(e, words));
	}
	if (!e->slowest_span || !is_about_task(e))
		return NULL;
	buf_printf(words, "For the trace's slowest span: flyrec explain%s --span ",
		   e->options.input_options);
	buf_append_shell_word(words, e->slowest_span);
	return add_note(e, words);
}

struct error *add_explanation_notes(struct explanation *e)
{
	auto_buf struct buf words = { 0 };
	uint32_t lacks = find_lacks(e);

	e->is_whole = is_whole(e);
	if (!e->is_whole && !(lacks & LACK(LACKS_EVENTS))) {
		buf_puts(
			&words,
			e->history && lacks_only_its_end(e->pass.analysis)
				? "Tracing was switched off before the recording ended."
				: "The trace is not whole; 'flyrec summary' says what is missing.");
		TRY(add_note(e, &words));
	}
	for (enum lack lack = 0; lack < LACK_COUNT; lack++)
		if (lacks & LACK(lack))
			TRY(array_append(&e->notes, advice[lack]));
	return add_notes_on_subject(e, &words);
}
