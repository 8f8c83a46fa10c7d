// SPDX-License-Identifier: MIT
/*
 * The worst case of irqsoff, preemptoff or a wakeup tracer, which is text:
 *
 *	# tracer: wakeup_rt
 *	# latency: 2403 us, #70/70, CPU#0 | (M:preempt_rt VP:0, KP:0, SP:0 HP:0 #P:2)
 *	#    | task: rcuc/0-23 (uid:0 nice:0 policy:1 rt_prio:1)
 *	cyclicte-369       0dNh4.   50us#: FUNCTION
 *	 => FRAME
 *
 * The time between two lines is an interrupt's if both lines were in one, and else their task's.
 */
#include "base/clock.h"
#include "base/lines.h"
#include "base/strf.h"
#include "base/words.h"
#include "format/chunks.h"
#include "output/explain/findings.h"

#define MAX_LATENCY_TEXT (256 * MiB)
#define DEEPEST_STACK 64
#define POLICY_DEADLINE 6
#define LATENCY_TASK_WIDTH 8

struct stretch {
	uint64_t start;
	const struct thread *thread;
	const struct interned_name *handler; /* NULL outside an interrupt */
};

struct latency_text {
	struct explanation *e;
	const char *tracer;
	uint64_t latency;
	bool has_latency;
	struct map threads; /* by pid */
	ARRAY(struct stretch) lines;
	const char *frames[DEEPEST_STACK]; /* of the last stack, innermost first */
	size_t depth;
	const char *started_at, *ended_at;
};

static void latency_text_release(struct latency_text *text)
{
	map_release(&text->threads);
	free(text->lines.items);
}

static const char *after(const char *line, const char *prefix)
{
	return has_prefix(line, prefix) ? line + strlen(prefix) : NULL;
}

/* The lines cut a name short, so the file's own list is better. */
static struct error *thread_named(struct latency_text *text, const char *name, size_t len,
				  int32_t pid, struct thread **out)
{
	const struct tasks *tasks = &subject_trace(text->e)->tasks;

	*out = map_get(&text->threads, (uint32_t)pid);
	if (*out)
		return NULL;
	if (len == LATENCY_TASK_WIDTH && tasks_know(tasks, pid)) {
		name = tasks_name(tasks, pid)->text;
		len = tasks_name(tasks, pid)->len;
	}
	*out = arena_alloc(&text->e->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	(*out)->info = (struct task_snapshot){ pid, UNKNOWN_PRIORITY };
	(*out)->name = memcpy((*out)->info.name, name, MIN(len, COMM_SIZE));
	return map_put(&text->threads, (uint32_t)pid, *out);
}

static struct error *read_task(struct latency_text *text, const char *words)
{
	const char *rest = strstr(words, " (uid:");
	const char *dash = rest ? memrchr(words, '-', rest - words) : NULL;
	const char *policy = rest ? strstr(rest, "policy:") : NULL;
	const char *priority = rest ? strstr(rest, "rt_prio:") : NULL;
	struct thread *thread;

	if (!dash || !policy || !priority || text->e->thread)
		return NULL;

	long real_time = strtol(priority + strlen("rt_prio:"), NULL, 10);

	TRY(thread_named(text, words, dash - words, (int32_t)strtol(dash + 1, NULL, 10), &thread));
	if (strtol(policy + strlen("policy:"), NULL, 10) == POLICY_DEADLINE)
		thread->info.priority = -1;
	else if (real_time > 0 && real_time < FIRST_NORMAL_PRIORITY)
		thread->info.priority = (int16_t)(FIRST_NORMAL_PRIORITY - 1 - real_time);
	text->e->thread = thread;
	return NULL;
}

static struct error *read_header(struct latency_text *text, const char *line)
{
	const char *words = line + strspn(line, "# "), *rest;

	if ((rest = after(words, "tracer: "))) {
		text->tracer = rest;
	} else if ((rest = after(words, "latency: ")) && isdigit((unsigned char)*rest)) {
		const char *cpu = strstr(rest, "CPU#");

		text->has_latency = true;
		text->latency = MIN(strtoull(rest, NULL, 10), UINT32_MAX) * NSEC_PER_USEC;
		text->e->subject.cpu = cpu ? strtoul(cpu + strlen("CPU#"), NULL, 10) % MAX_CPUS : 0;
	} else if ((rest = after(words, "=> started at:"))) {
		text->started_at = rest + strspn(rest, " ");
	} else if ((rest = after(words, "=> ended at:"))) {
		text->ended_at = rest + strspn(rest, " ");
	} else if ((rest = after(words, "| task: "))) {
		return read_task(text, rest);
	}
	return NULL;
}

/* Each line's handler is "interrupt" or "softirq", since the text does not name them. */
static const struct interned_name *handler_of(const char *flags, size_t len)
{
	static const struct interned_name interrupt = { .text = "interrupt" };
	static const struct interned_name softirq = { .text = "softirq" };

	/* Its column varies, since some real-time kernels have one more, for lazy preemption. */
	size_t column = strcspn(flags, "sHhZz");

	if (column >= len)
		return NULL;
	return flags[column] == 's' ? &softirq : &interrupt;
}

static struct error *read_entry(struct latency_text *text, const char *line)
{
	const char *name = line + strspn(line, " ");
	struct thread *thread;
	char *at;

	if (strlen(line) <= LATENCY_TASK_WIDTH || line[LATENCY_TASK_WIDTH] != '-' ||
	    name > line + LATENCY_TASK_WIDTH)
		return NULL;

	int32_t pid = (int32_t)strtol(line + LATENCY_TASK_WIDTH + 1, &at, 10);

	/* The CPU's number, and then the flags. */
	at += strspn(at, " ");
	at += strspn(at, "0123456789");

	const char *flags = at;
	size_t flags_len = strcspn(flags, " ");
	uint64_t time = MIN(strtoull(flags + flags_len, &at, 10), UINT32_MAX) * NSEC_PER_USEC;

	if (!after(at, "us"))
		return NULL;
	if (strstr(at, "<stack trace>"))
		text->depth = 0;
	TRY(thread_named(text, name, line + LATENCY_TASK_WIDTH - name, pid, &thread));
	return array_append(&text->lines,
			    (struct stretch){ time, thread, handler_of(flags, flags_len) });
}

static struct error *read_lines(struct latency_text *text, struct buf *bytes)
{
	struct lines lines = lines_of(bytes);
	const char *frame;

	for (const char *line; (line = lines_next(&lines));) {
		if (*line == '#')
			TRY(read_header(text, line));
		else if (!(frame = after(line, " => ")))
			TRY(read_entry(text, line));
		else if (text->depth < DEEPEST_STACK)
			text->frames[text->depth++] = frame;
	}
	return buf_check(bytes);
}

static struct error *load(struct trace_file *file, struct buf *bytes)
{
	auto_buf struct buf piece = { 0 };
	struct chunk_reader reader;

	TRY(chunk_reader_init(&reader, file, &file->latency, 1));
	while (!reader.ended) {
		TRY(chunk_reader_next(&reader, &piece));
		if (bytes->len + piece.len > MAX_LATENCY_TEXT)
			return error_new(ERR_LIMIT, "it is over the limit of %d MiB",
					 (int)(MAX_LATENCY_TEXT / MiB));
		buf_append(bytes, piece.data, piece.len);
	}
	return buf_check(bytes);
}

static struct error *make_stack(struct latency_text *text, const struct stack_node **out)
{
	static const char tracers_frames[] = "__schedule trace_hardirqs_on trace_preempt_on "
					     "tracer_hardirqs_on tracer_preempt_on";
	struct stack_tree *tree = &text->e->text_stacks;
	struct stack_node *node = &tree->root;

	for (size_t i = text->depth; i-- && !words_have(tracers_frames, text->frames[i]);) {
		TRY(stack_tree_descend(tree, &node, text->frames[i], strlen(text->frames[i])));
		node->is_kernel = true;
	}
	*out = node->name ? node : NULL;
	return NULL;
}

/* A section that starts at an interrupt's entry is that interrupt's, whatever task it hit. */
static const struct interned_name *interrupt_at_start(const struct latency_text *text)
{
	const char *entry = text->started_at;

	if (!entry || !(has_prefix(entry, "sysvec_") ||
			words_have("common_interrupt el0_interrupt el1_interrupt do_irq", entry)))
		return NULL;

	struct interned_name *name = arena_alloc(&text->e->arena, sizeof(*name));
	struct short_text words = strf("irq %.256s", after(entry, "sysvec_") ?: entry);

	if (name)
		name->text = arena_string(&text->e->arena, words.text, strlen(words.text));
	return name && name->text ? name : NULL;
}

static enum step_kind kind_in_task(const struct latency_text *text, const struct thread *holder)
{
	const struct explanation *e = text->e;

	if (e->subject.type == SUBJECT_SECTION)
		return strcmp(text->tracer, "irqsoff") ? STEP_PREEMPTION_OFF : STEP_IRQS_OFF;
	if (!holder)
		return STEP_RUNNABLE;
	if (!holder->info.pid)
		return STEP_IDLE;
	/* The tracer follows only a task that outranks the one on its CPU. */
	return e->thread->info.priority == UNKNOWN_PRIORITY ? STEP_PREEMPTED : STEP_PREEMPTION_OFF;
}

static struct error *make_path(struct latency_text *text)
{
	struct explanation *e = text->e;
	const struct stretch *lines = text->lines.items;
	struct time_window left = e->subject.window;
	struct path_step step = { .cpu = (int32_t)e->subject.cpu,
				  .thread = e->thread,
				  .priority = e->thread->info.priority,
				  .other_priority = UNKNOWN_PRIORITY,
				  .is_woken = true };
	const struct interned_name *entry = interrupt_at_start(text);
	const struct stack_node *stack;

	TRY(make_stack(text, &stack));
	path_start(&e->path, e->thread, left);
	for (size_t i = text->lines.count + 1; i--;) {
		const struct stretch *earlier = lines ? &lines[i ? i - 1 : 0] : NULL;
		const struct stretch *later = lines ? &lines[MIN(i, text->lines.count - 1)] : NULL;
		struct time_window time = { i && earlier ? MIN(earlier->start, left.to) : 0,
					    left.to };
		const struct thread *holder = e->subject.type == SUBJECT_SECTION ? e->thread
					      : earlier				 ? earlier->thread
										 : NULL;

		step.key = (struct step_key){ &e->path.root, .kind = kind_in_task(text, holder) };
		bool is_in_handler = earlier && earlier->handler && later->handler;

		if (is_in_handler || (entry && !strcmp(text->tracer, "irqsoff")))
			step.key = (struct step_key){ &e->path.root,
						      .handler = entry ?: earlier->handler,
						      .kind = STEP_INTERRUPT };
		step.other = step.key.handler ? NULL : holder;
		step.key.other_name = step.other ? step.other->name : NULL;
		step.stack = step.key.handler ? NULL : stack;
		TRY(path_add(&e->path, &step, time));
		left.to = time.from;
	}
	TRY(path_finish(&e->path));
	return find_cause(e);
}

struct error *read_latency_text(struct explanation *e)
{
	__attribute__((cleanup(latency_text_release))) struct latency_text text = { e };
	struct trace_file *file = subject_trace(e)->file;
	auto_buf struct buf bytes = { 0 }, place = { 0 };

	TRY(error_wrap(load(file, &bytes), "%s: the latency trace", file->path));
	TRY(read_lines(&text, &bytes));
	if (!text.tracer || !text.has_latency || !e->thread)
		return error_new(
			ERR_UNSUPPORTED,
			"%s: its latency trace has no worst case; 'flyrec report --latency' prints it",
			file->path);
	e->subject.type = after(text.tracer, "wakeup") ? SUBJECT_WAKEUP : SUBJECT_SECTION;
	e->subject.pid = e->thread->info.pid;
	e->subject.window = (struct time_window){ 0, text.latency };
	e->states[e->subject.type == SUBJECT_WAKEUP ? STATE_RUNNABLE : STATE_RUNNING] =
		text.latency;
	buf_printf(&place, "%.64s", text.tracer);
	if (text.started_at && text.ended_at)
		buf_printf(&place, ", from %.256s to %.256s", text.started_at, text.ended_at);
	e->subject.name = place.failed ? NULL : arena_string(&e->arena, place.data, place.len);
	return e->subject.name ? make_path(&text) : error_nomem();
}
