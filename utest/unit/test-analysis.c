// SPDX-License-Identifier: MIT
/* The scan and the intervals, on small traces that each test writes. */
#include <fcntl.h>

#include "analysis/analysis.h"
#include "base/strmap.h"
#include "format/event-sorter.h"
#include "unit.h"

#define PAGE 4096
#define CPUS 2
#define MOST_VALUES 7
#define PATH "trace.dat"

enum test_event {
	SWITCH,
	WAKING,
	WAKEUP,
	FORK,
	IRQ,
	IRQ_EXIT,
	SOFTIRQ,
	SOFTIRQ_EXIT,
	ENTER,
	LEAVE,
	ISSUE,
	COMPLETE,
	CALL,
	RETURN,
	BEGIN,
	END,
	OTHER,
	EVENT_COUNT
};

/* A field is an int, or after a '$' a text, which holds the one letter that its value is. */
static const struct test_format {
	const char *system, *name;
	const char *fields[MOST_VALUES];
} formats[EVENT_COUNT] = {
	[SWITCH] = { "sched",
		     "sched_switch",
		     { "prev_pid", "next_pid", "prev_state", "$prev_comm", "$next_comm",
		       "prev_prio", "next_prio" } },
	[WAKING] = { "sched", "sched_waking", { "pid", "target_cpu", "$comm", "prio" } },
	[WAKEUP] = { "sched", "sched_wakeup", { "pid", "target_cpu", "$comm", "prio" } },
	[FORK] = { "sched", "sched_process_fork", { "child_pid" } },
	[IRQ] = { "irq", "irq_handler_entry", { "irq", "$name" } },
	[IRQ_EXIT] = { "irq", "irq_handler_exit", { "irq" } },
	[SOFTIRQ] = { "irq", "softirq_entry", { "vec" } },
	[SOFTIRQ_EXIT] = { "irq", "softirq_exit", { "vec" } },
	[ENTER] = { "raw_syscalls", "sys_enter", { "id" } },
	[LEAVE] = { "raw_syscalls", "sys_exit", { "id", "ret" } },
	[ISSUE] = { "block", "block_rq_issue", { "sector", "nr_sector", "$rwbs", "dev" } },
	[COMPLETE] = { "block", "block_rq_complete", { "sector", "nr_sector", "$rwbs", "dev" } },
	[CALL] = { "ftrace", "funcgraph_entry", { "func", "depth" } },
	[RETURN] = { "ftrace", "funcgraph_exit", { "func", "depth", "calltime", "rettime" } },
	[BEGIN] = { "flyrec", "span_begin", { "name" } },
	[END] = { "flyrec", "span_end", { "name" } },
	[OTHER] = { "test", "other" },
};

struct analysis_rig {
	struct metadata metadata;
	struct event_sorter sorter;
	uint32_t buffer; /* that the next events go to */
	int64_t lost;	 /* before the next event */

	struct selection_options filters;
	struct analysis_options options;
	struct trace *trace;
	struct timeline *timeline;
	struct scan scan;
	struct analysis *analysis;
	struct interval_sink sink;
	struct buf log;
};

static void add_format(struct metadata *metadata, enum test_event id)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "name: %s\nID: %d\nformat:\n", formats[id].name, id + 1);
	buf_puts(&text, "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n");
	for (int i = 0; i < MOST_VALUES && formats[id].fields[i]; i++) {
		const char *name = formats[id].fields[i];

		if (*name == '$')
			buf_printf(&text, "\tfield:char %s[4];", name + 1);
		else
			buf_printf(&text, "\tfield:int %s;", name);
		buf_printf(&text, "\toffset:%d;\tsize:4;\tsigned:1;\n", 8 + 4 * i);
	}
	buf_puts(&text, "\nprint fmt: \"\"\n");
	CHECK_OK(metadata_add_format(metadata, formats[id].system, text.data, text.len));
}

static void rig_open(struct analysis_rig *rig)
{
	uint32_t index;

	*rig = (struct analysis_rig){ { .abi.long_size = 8, .cpu_count = CPUS },
				      EVENT_SORTER_IN(".") };
	buf_puts(&rig->metadata.header_page,
		 "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n");
	buf_puts(&rig->metadata.cmdlines, "1 one\n");
	CHECK_OK(metadata_add_buffer(&rig->metadata, "", "local", PAGE, &index));
	for (enum test_event id = 0; id < EVENT_COUNT; id++)
		add_format(&rig->metadata, id);
}

static void put_values(struct analysis_rig *rig, uint64_t ts, uint32_t cpu, int32_t pid,
		       enum test_event id, const int32_t *values)
{
	uint8_t data[8 + 4 * MOST_VALUES] = { 0 };

	store_u16(data, id + 1, false);
	store_u32(data + 4, pid, false);
	for (size_t i = 0; i < MOST_VALUES && formats[id].fields[i]; i++)
		store_u32(data + 8 + 4 * i, values[i],
			  *formats[id].fields[i] == '$' && HOST_IS_BIG_ENDIAN);
	CHECK_OK(event_sorter_add(&rig->sorter, rig->buffer,
				  &(struct record){ ts, data, sizeof(data), cpu, rig->lost }));
	rig->lost = 0;
}

#define PUT(rig, ts, cpu, pid, id, ...) \
	put_values(rig, ts, cpu, pid, id, (const int32_t[MOST_VALUES]){ __VA_ARGS__ })

/* Writes the trace, and starts a scan of it. */
static void rig_scan(struct analysis_rig *rig)
{
	auto_close int fd = open(PATH, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	scoped(writer) struct writer *writer = NULL;

	CHECK_OK(writer_create(fd, &rig->metadata, (struct file_format){ 7, COMPRESSION_NONE },
			       NULL, &writer));
	CHECK_OK(event_sorter_drain(&rig->sorter, &rig->metadata, writer));
	CHECK_OK(writer_finish(writer));
	CHECK_OK(trace_open(PATH, &(struct correction_options){ 0 }, NULL, &rig->trace));
	CHECK_OK(timeline_create(&rig->trace, 1, &(struct timeline_options){ .window = ALL_TIME },
				 &rig->timeline));
	CHECK_OK(scan_start(&rig->scan, &rig->trace, 1, rig->timeline, &rig->filters));
}

static void rig_analyse(struct analysis_rig *rig)
{
	struct scan_event event;

	rig_scan(rig);
	CHECK_OK(analysis_create(&rig->scan, &rig->options, &rig->analysis));
	CHECK_OK(analysis_add_sink(rig->analysis->files, &rig->sink));
	while (analysis_next(rig->analysis, &event))
		CHECK_OK(analysis_feed(rig->analysis, &event));
	CHECK_OK(analysis_finish(rig->analysis));
}

static void rig_close(struct analysis_rig *rig)
{
	analysis_free(rig->analysis);
	scan_release(&rig->scan);
	timeline_free(rig->timeline);
	trace_close(rig->trace);
	event_sorter_release(&rig->sorter);
	metadata_release(&rig->metadata);
	free(rig->filters.filters.items);
	buf_release(&rig->log);
}

static void add_filter(struct analysis_rig *rig, const char *text, bool negated)
{
	struct filter_request *request = array_push(&rig->filters.filters);

	CHECK(request);
	*request = (struct filter_request){ text, negated, EVERY_TRACE };
}

static struct error *log_interval(struct interval_sink *sink, const struct interval *interval)
{
	static const char *const kinds[] = { "run",	 "wait",    "sleep",   "blocked",
					     "irq",	 "softirq", "syscall", "io",
					     "function", "span",    "python",  "gap" };
	static const char *const flags[] = { "hidden",	 "crosses", "uncertain",
					     "no-begin", "no-end",  "unfinished" };
	struct buf *log = &container_of(sink, struct analysis_rig, sink)->log;

	buf_printf(log, "%s %" PRIu64 "-%" PRIu64, kinds[interval->kind], interval->start,
		   interval->end);
	if (interval->task)
		buf_printf(log, " pid=%d", interval->task->info.pid);
	if (interval->name)
		buf_printf(log, " '%s'", interval->name->text);
	if (interval->kind == INTERVAL_RUNNABLE && interval->task)
		buf_printf(log, " by=%d%s", interval->task->wait.waker.pid,
			   interval->task->wait.waker.handler ? "/irq" : "");
	if (KIND_BIT(interval->kind) & CALL_KINDS)
		buf_printf(log, " own=%" PRIu64, interval->own);
	if (interval->kind == INTERVAL_SYSCALL)
		buf_printf(log, " result=%" PRId64, interval->result);
	if (interval->kind == INTERVAL_GAP)
		buf_printf(log, " lost=%" PRId64, interval->lost);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (interval->flags >> i & 1)
			buf_printf(log, " %s", flags[i]);
	buf_putc(log, '\n');
	return NULL;
}

static void expect(struct analysis_rig *rig, uint32_t kinds, uint32_t accepts, const char *log)
{
	rig->sink = (struct interval_sink){ kinds, accepts, log_interval };
	rig_analyse(rig);
	CHECK_TEXT(buf_string(&rig->log), log);
	rig_close(rig);
}

TEST(scan_learns_names_from_hidden_events_before_it_filters)
{
	struct analysis_rig rig;
	struct scan_event event;

	rig_open(&rig);
	PUT(&rig, 10, 0, 1, WAKEUP, 2, 0, 'b');
	PUT(&rig, 20, 0, 2, OTHER, 0);
	PUT(&rig, 30, 0, 3, SWITCH, 3, 1, 0, 'b', 'x');
	PUT(&rig, 40, 0, 1, OTHER, 0);
	add_filter(&rig, ".*: COMM == \"b\"", false);
	rig_scan(&rig);
	while (scan_next(&rig.scan, &event))
		buf_printf(&rig.log, "%u:%s:%s:%d ", event.type->index,
			   event_task_before(&event)->text, event_task(&event)->text,
			   event.is_selected);
	CHECK_OK(scan_check(&rig.scan));
	CHECK_TEXT(buf_string(&rig.log), "0:one:one:0 1:b:b:1 2:<...>:b:1 1:one:one:0 ");
	rig_close(&rig);
}

static struct event_type type_of(struct arena *arena, struct event_format *format,
				 const char *system, const char *text)
{
	struct event_type type = { .format = format };

	CHECK_OK(event_format_parse(arena, (struct trace_abi){ .long_size = 8 }, system, text,
				    strlen(text), format));
	event_type_classify(&type);
	return type;
}

TEST(a_role_needs_its_fields_in_their_types)
{
	const uint8_t data[16] = { [8] = 0xff, 0xff, 0xff, 0xff };
	const struct record record = { .data = data, .size = sizeof(data) };
	struct arena arena = { 0 };
	struct event_format format;
	struct event_type type = type_of(
		&arena, &format, "irq",
		"name: irq_handler_exit\nID: 1\nfield:int irq; offset:8; size:4; signed:1;\n");

	CHECK_EQ(type.role, ROLE_IRQ_EXIT);
	CHECK_EQ(type_number(&type, IRQ_NUMBER, &record), -1);
	CHECK_EQ(type_number(&type, IRQ_NUMBER, &(struct record){ .data = data, .size = 11 }), 0);
	CHECK(!field_is_present(&type.fields[IRQ_RESULT]));
	CHECK_EQ(type_number(&type, IRQ_RESULT, &record), 0);
	type = type_of(&arena, &format, "irq",
		       "name: irq_handler_exit\nID: 1\nfield:char irq[4]; offset:8; size:4;\n");
	CHECK_EQ(type.role, ROLE_NONE);
	type = type_of(&arena, &format, "syscalls",
		       "name: sys_enter_read\nID: 1\nfield:int nr; offset:8; size:4;\n");
	CHECK_EQ(type.role, ROLE_NAMED_SYSCALL_ENTRY);
	arena_release(&arena);
}

TEST(task_states_come_from_the_format)
{
	struct task_states old = task_states_of(&(struct event_format){
		.print_fmt = "{ 1, \"S\"} , { 2, \"D\" }, { 16, \"Z\" }, { 64, \"x\" }" });
	struct task_states usual = task_states_of(&(struct event_format){ .print_fmt = "" });

	CHECK_EQ(old.ended, 16 | 64);
	CHECK(old.letters[1] == 'D');
	CHECK_EQ(usual.ended, 16 | 32);
	CHECK(task_state_is_preempted(&old, 1024) && task_state_is_preempted(&usual, 256));
	CHECK(!task_state_is_preempted(&old, 0) && !task_state_is_preempted(&old, 1025));
}

TEST(runs_and_waits_follow_switches_and_wakeups)
{
	struct analysis_rig rig;

	rig_open(&rig);
	PUT(&rig, 5, 0, 1, OTHER, 0);
	PUT(&rig, 10, 0, 1, SWITCH, 1, 2, 1);
	PUT(&rig, 20, 0, 2, IRQ, 5, 'd');
	PUT(&rig, 21, 0, 2, WAKING, 1);
	PUT(&rig, 22, 0, 2, IRQ_EXIT, 5);
	PUT(&rig, 25, 1, 0, WAKEUP, 1);
	PUT(&rig, 30, 0, 2, SWITCH, 2, 1, 1);
	/* The switch from 1 to 3 is missing. */
	PUT(&rig, 40, 0, 3, SWITCH, 3, 2, 1);
	PUT(&rig, 50, 0, 2, OTHER, 0);
	PUT(&rig, 60, 1, 4, OTHER, 0);
	expect(&rig, KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_RUNNABLE), INTERVAL_ANY_FLAGS,
	       "run 5-10 pid=1 no-begin\n"
	       "run 10-30 pid=2\n"
	       "wait 21-30 pid=1 by=2/irq\n"
	       "run 40-50 pid=2 unfinished\n");
}

static void put_intervals_around_a_gap(struct analysis_rig *rig)
{
	rig_open(rig);
	PUT(rig, 10, 0, 1, ENTER, 9999);
	PUT(rig, 15, 1, 0, OTHER, 0);
	PUT(rig, 20, 0, 1, IRQ, 5, 'd');
	PUT(rig, 30, 0, 1, IRQ_EXIT, 5);
	PUT(rig, 40, 0, 1, LEAVE, 9999, -2);
	rig->lost = 7;
	PUT(rig, 50, 1, 0, OTHER, 0);
}

/* A task may have moved to the CPU with the gap, but an interrupt cannot. */
TEST(a_gap_is_known_before_the_event_that_marks_it)
{
	const uint32_t kinds =
		KIND_BIT(INTERVAL_SYSCALL) | KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_GAP);
	struct analysis_rig rig;

	put_intervals_around_a_gap(&rig);
	expect(&rig, kinds, INTERVAL_ANY_FLAGS,
	       "irq 20-30 'irq 5 d'\n"
	       "syscall 10-40 pid=1 'syscall 9999' result=-2 crosses\n"
	       "gap 15-50 lost=7\n");
	put_intervals_around_a_gap(&rig);
	expect(&rig, kinds, 0, "irq 20-30 'irq 5 d'\ngap 15-50 lost=7\n");
}

TEST(a_filter_picks_an_interval_by_either_end_and_hides_it_by_either)
{
	for (int negated = 0; negated < 2; negated++) {
		struct analysis_rig rig;

		rig_open(&rig);
		for (int irq = 1; irq <= 2; irq++) {
			PUT(&rig, 10 * (uint64_t)irq, 0, 1, IRQ, irq, 'd');
			PUT(&rig, 10 * (uint64_t)irq + 5, 0, 1, IRQ_EXIT, irq);
		}
		add_filter(&rig, "irq_handler_exit: irq == 1", negated);
		expect(&rig, KIND_BIT(INTERVAL_IRQ), INTERVAL_ANY_FLAGS,
		       negated ? "irq 10-15 'irq 1 d' hidden\nirq 20-25 'irq 2 d'\n"
			       : "irq 10-15 'irq 1 d'\nirq 20-25 'irq 2 d' hidden\n");
	}
}

TEST(calls_nest_and_spans_may_overlap)
{
	struct analysis_rig rig;

	rig_open(&rig);
	PUT(&rig, 10, 0, 1, CALL, 0xa, 0);
	PUT(&rig, 20, 0, 1, CALL, 0xb, 1);
	PUT(&rig, 30, 1, 1, RETURN, 0xb, 1);
	PUT(&rig, 40, 1, 1, CALL, 0xc, 1);
	PUT(&rig, 50, 1, 1, RETURN, 0xa, 0);
	PUT(&rig, 60, 1, 1, BEGIN, 1);
	PUT(&rig, 70, 1, 1, BEGIN, 2);
	PUT(&rig, 80, 1, 1, END, 1);
	PUT(&rig, 90, 1, 1, OTHER, 0);
	expect(&rig, CALL_KINDS, INTERVAL_ANY_FLAGS,
	       "function 20-30 pid=1 '0xb' own=10\n"
	       "function 40-40 pid=1 '0xc' own=0 no-end\n"
	       "function 10-50 pid=1 '0xa' own=30\n"
	       "span 60-80 pid=1 '0x1' own=20\n"
	       "span 70-90 pid=1 '0x2' own=20 unfinished\n");
}

TEST(two_requests_for_one_sector_are_uncertain)
{
	struct analysis_rig rig;

	rig_open(&rig);
	PUT(&rig, 10, 0, 1, ISSUE, 8, 1, 'R');
	PUT(&rig, 20, 0, 1, ISSUE, 16, 1, 'W');
	PUT(&rig, 30, 0, 1, ISSUE, 16, 1, 'W');
	PUT(&rig, 40, 1, 0, COMPLETE, 16, 1, 'W');
	PUT(&rig, 50, 1, 0, COMPLETE, 8, 1, 'R');
	expect(&rig, KIND_BIT(INTERVAL_BLOCK_IO), INTERVAL_ANY_FLAGS,
	       "io 20-40 '0,0 write' uncertain\nio 10-50 '0,0 read'\n");
}

TEST(what_two_instances_record_is_told_once)
{
	for (int every = 0; every < 2; every++) {
		struct analysis_rig rig;

		rig_open(&rig);
		rig.options.reads_every_instance = rig.options.softirqs_by_cpu = every;
		CHECK_OK(metadata_add_buffer(&rig.metadata, "b", "local", PAGE, &rig.buffer));
		for (rig.buffer = 0; rig.buffer < 2; rig.buffer++) {
			PUT(&rig, 10 + rig.buffer, 0, 1, SWITCH, 1, 2);
			PUT(&rig, 20 + rig.buffer, 0, 2, SOFTIRQ, 1);
			PUT(&rig, 30 + rig.buffer, 0, 2, SOFTIRQ_EXIT, 1);
			PUT(&rig, 40 + rig.buffer, 0, 2, SWITCH, 2, 1);
		}
		expect(&rig, KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_SOFTIRQ), 0,
		       every ? "softirq 20-30 'softirq TIMER'\nrun 10-40 pid=2\n"
			     : "softirq 20-30 pid=2 'softirq TIMER'\nrun 10-40 pid=2\n");
	}
}

#define RANDOM_EVENTS 60000
#define NESTING_KINDS (KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_SOFTIRQ) | CALL_KINDS)

/* By id: 1 once it has begun, and 2 once it has ended. */
static uint8_t stages[RANDOM_EVENTS + 1];
static size_t tasks_gone;

static struct error *check_begin(struct interval_sink *sink, const struct interval *interval)
{
	if (KIND_BIT(interval->kind) & NESTING_KINDS)
		CHECK_EQ(stages[interval->id]++, 0);
	if (interval->task)
		*(int32_t *)task_data(sink, interval->task) = interval->task->info.pid;
	return NULL;
}

static struct error *check_end(struct interval_sink *sink, const struct interval *interval)
{
	(void)sink;
	CHECK(interval->start <= interval->end && interval->stream);
	if (KIND_BIT(interval->kind) & NESTING_KINDS && !(interval->flags & INTERVAL_NO_BEGIN))
		CHECK_EQ(stages[interval->id]++, 1);
	return NULL;
}

static struct error *check_gone(struct interval_sink *sink, struct task *task)
{
	int32_t kept = *(int32_t *)task_data(sink, task);

	CHECK(!kept || kept == task->info.pid);
	tasks_gone++;
	return NULL;
}

/* A few tasks, which pile up open calls, and many that come and go. */
static int32_t random_pid(void)
{
	return (int32_t)unit_random_below(unit_random_below(2) ? 3 : 100000);
}

TEST(any_events_in_any_order_end_each_begin_once)
{
	for (int every = 0; every < 2; every++) {
		struct analysis_rig rig;

		rig_open(&rig);
		rig.options.reads_every_instance = rig.options.softirqs_by_cpu = every;
		CHECK_OK(metadata_add_buffer(&rig.metadata, "b", "local", PAGE, &rig.buffer));
		for (uint64_t ts = 1; ts <= RANDOM_EVENTS; ts++) {
			enum test_event id = unit_random_below(EVENT_COUNT);
			int32_t values[MOST_VALUES];

			for (int i = 0; i < MOST_VALUES; i++)
				values[i] = id <= FORK && i < 2 ? random_pid()
								: (int32_t)unit_random_below(3) * 8;
			rig.buffer = !unit_random_below(10);
			rig.lost = !unit_random_below(500);
			put_values(&rig, ts, unit_random_below(CPUS), random_pid(), id, values);
		}
		rig.sink = (struct interval_sink){ KIND_BIT(INTERVAL_KIND_COUNT) - 1,
						   INTERVAL_ANY_FLAGS,
						   check_end,
						   check_begin,
						   .task_data_size = sizeof(int32_t),
						   .task_gone = check_gone };
		memset(stages, 0, sizeof(stages));
		rig_analyse(&rig);
		CHECK(rig.analysis->last_id > RANDOM_EVENTS / 10 && tasks_gone);
		for (uint64_t id = 1; id <= rig.analysis->last_id; id++)
			CHECK_EQ(stages[id], 2);
		rig_close(&rig);
	}
}

TEST(strmap_tells_apart_keys_that_differ_only_in_length)
{
	static char zeroes[100];
	struct strmap map = { 0 };

	for (size_t len = 0; len < sizeof(zeroes); len++) {
		CHECK(!strmap_get(&map, zeroes, len));
		CHECK_OK(strmap_add(&map, zeroes, len, zeroes + len));
	}
	for (size_t len = 0; len < sizeof(zeroes); len++)
		CHECK(strmap_get(&map, zeroes, len) == zeroes + len);
	strmap_release(&map);
}
