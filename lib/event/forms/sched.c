// SPDX-License-Identifier: MIT
/* sched_switch and the wake-ups, which are most of the lines of most traces. */
#include "event/forms/form.h"
#include "event/tasks.h"

/* Ample for all that a line holds beside its names: numbers, state letters and DIGITS_ROOM. */
#define LINE_ROOM 256

/*
 * Each printer is compiled twice. Nearly every file has the usual layout: our byte order, names of
 * 16 bytes in place, and numbers whose low 32 bits come first. Then one check of size will do.
 */
struct reader {
	const struct form_printer *form;
	const struct record *record;
	bool is_usual;
};

/* UINT64_MAX if the layout is not the usual one. */
static uint64_t find_usual_size(const struct form_printer *form)
{
	uint64_t size = 0;

	for (int i = 0; i < FORM_MOST_FIELDS; i++) {
		const struct event_field *field = &form->fields[i];
		bool is_comm = field->kind == FIELD_ARRAY && field->size == COMM_SIZE;
		bool is_int = field->kind == FIELD_SCALAR &&
			      (field->size == 4 || (field->size == 8 && !HOST_IS_BIG_ENDIAN));

		if (!form_has(form, i))
			continue;
		if (form->swap || (!is_comm && !is_int))
			return UINT64_MAX;
		size = MAX(size, (uint64_t)field->offset + field->size);
	}
	return size;
}

static always_inline uint32_t read_int(struct reader r, int field)
{
	if (r.is_usual)
		return load_u32(r.record->data + r.form->fields[field].offset, false);
	return form_number(r.form, field, r.record);
}

static always_inline struct field_bytes read_comm(struct reader r, int field)
{
	if (r.is_usual)
		return (struct field_bytes){ r.record->data + r.form->fields[field].offset,
					     COMM_SIZE };
	return field_bytes(&r.form->fields[field], r.record, r.form->swap);
}

static always_inline char *put_three_digits(char *at, uint32_t value)
{
	at[0] = '0' + value / 100;
	at[1] = '0' + value / 10 % 10;
	at[2] = '0' + value % 10;
	return at + 3;
}

static always_inline char *put_comm(char *at, struct field_bytes comm)
{
	if (unlikely(comm.len != COMM_SIZE))
		return mempcpy(at, comm.data, strnlen((const char *)comm.data, comm.len));

	uint64_t first = zero_bytes(comm.data);
	uint64_t second = zero_bytes(comm.data + 8);
	size_t in_second = second ? 8 + __builtin_ctzll(second) / 8 : COMM_SIZE;

	memcpy(at, comm.data, COMM_SIZE);
	return at + (first ? (size_t)__builtin_ctzll(first) / 8 : in_second);
}

/* "name:pid [prio]" */
static always_inline char *put_task(char *at, struct field_bytes comm, uint32_t pid, int64_t prio)
{
	at = put_literal(put_comm(at, comm), ":");
	at = put_literal(put_decimal(at, pid), " [");
	at = prio >= 100 && prio < 1000 ? put_three_digits(at, prio) : put_signed(at, prio);
	return put_literal(at, "]");
}

enum {
	PREV_COMM,
	PREV_PID,
	PREV_PRIO,
	PREV_STATE,
	NEXT_COMM,
	NEXT_PID,
	NEXT_PRIO
};

static always_inline void append_switch(struct reader r, struct buf *out)
{
	struct field_bytes prev = read_comm(r, PREV_COMM), next = read_comm(r, NEXT_COMM);
	char *at = buf_reserve(out, (size_t)prev.len + next.len + LINE_ROOM);

	if (unlikely(!at))
		return;
	at = put_task(at, prev, read_int(r, PREV_PID), (int32_t)read_int(r, PREV_PRIO));
	at = put_task_state(put_literal(at, " "), &r.form->states, read_int(r, PREV_STATE));
	at = put_literal(at, " ==> ");
	buf_commit(out, put_task(at, next, read_int(r, NEXT_PID), (int32_t)read_int(r, NEXT_PRIO)));
}

static void print_switch(const struct printer *printer, const struct record *record,
			 struct buf *out)
{
	if (likely(record->size >= form_of(printer)->usual_size))
		append_switch((struct reader){ form_of(printer), record, true }, out);
	else
		append_switch((struct reader){ form_of(printer), record, false }, out);
}

static void prepare_switch(struct form_printer *form, const struct event_format *format)
{
	form->usual_size = find_usual_size(form);
	form->states = task_states_of(format);
}

const struct form form_sched_switch = {
	.system = "sched",
	.events = "sched_switch",
	.fields = { "$prev_comm", "prev_pid", "prev_prio", "prev_state", "$next_comm", "next_pid",
		    "next_prio" },
	.print = print_switch,
	.prepare = prepare_switch,
};

enum {
	COMM,
	PID,
	PRIO,
	SUCCESS,
	TARGET_CPU
};

static always_inline void append_wakeup(struct reader r, struct buf *out)
{
	struct field_bytes comm = read_comm(r, COMM);
	char *at = buf_reserve(out, (size_t)comm.len + LINE_ROOM);

	if (unlikely(!at))
		return;
	/* Unlike the switch's, this priority is unsigned: a deadline task has 4294967295. */
	at = put_task(at, comm, read_int(r, PID), read_int(r, PRIO));
	if (form_has(r.form, SUCCESS))
		at = put_decimal(put_literal(at, " success="), read_int(r, SUCCESS));
	if (form_has(r.form, TARGET_CPU)) {
		uint32_t cpu = read_int(r, TARGET_CPU);

		at = put_literal(at, " CPU:");
		at = cpu < 1000 ? put_three_digits(at, cpu) : put_decimal(at, cpu);
	}
	buf_commit(out, at);
}

static void print_wakeup(const struct printer *printer, const struct record *record,
			 struct buf *out)
{
	if (likely(record->size >= form_of(printer)->usual_size))
		append_wakeup((struct reader){ form_of(printer), record, true }, out);
	else
		append_wakeup((struct reader){ form_of(printer), record, false }, out);
}

static void prepare_wakeup(struct form_printer *form, const struct event_format *format)
{
	(void)format;
	form->usual_size = find_usual_size(form);
}

const struct form form_sched_wakeup = {
	.system = "sched",
	.events = "sched_wakeup sched_wakeup_new",
	.fields = { "$comm", "pid", "prio", "?success", "?target_cpu" },
	.print = print_wakeup,
	.prepare = prepare_wakeup,
};
