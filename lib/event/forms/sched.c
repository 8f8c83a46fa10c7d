/* sched_switch and the wake-ups, which are most of the lines of most traces. */
#include "event/forms/form.h"
#include "event/print/lexer.h"

#define COMM_SIZE 16
/* Ample for all that a line holds beside its names: numbers, state letters and DIGITS_ROOM. */
#define LINE_ROOM 256

/* The lowest set bit is in the first zero byte of @word, if it has one. */
static inline uint64_t zero_bytes(uint64_t word)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);

	return (word - ones) & ~word & ones << 7;
}

static always_inline char *put_comm(char *at, struct field_bytes comm)
{
	if (unlikely(comm.len != COMM_SIZE))
		return mempcpy(at, comm.data, strnlen((const char *)comm.data, comm.len));

	uint64_t first = zero_bytes(load_u64(comm.data, HOST_IS_BIG_ENDIAN));
	uint64_t second = zero_bytes(load_u64(comm.data + 8, HOST_IS_BIG_ENDIAN));
	size_t in_second = second ? 8 + __builtin_ctzll(second) / 8 : COMM_SIZE;

	memcpy(at, comm.data, COMM_SIZE);
	return at + (first ? (size_t)__builtin_ctzll(first) / 8 : in_second);
}

/* "name:pid [prio]" */
static always_inline char *put_task(char *at, struct field_bytes comm, int64_t pid, int64_t prio)
{
	at = put_literal(put_comm(at, comm), ":");
	at = put_literal(put_signed(at, pid), " [");
	return put_literal(put_signed(at, prio), "]");
}

static always_inline char *put_state(char *at, const struct form_printer *form, uint32_t state)
{
	state &= form->known_states;
	*at = 'R';
	if (!state)
		return at + 1;
	for (; state; state &= state - 1) {
		*at++ = form->state_letters[__builtin_ctz(state)];
		*at++ = '|';
	}
	return at - 1;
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

static void print_switch(const struct printer *printer, const struct record *record,
			 struct buf *out)
{
	const struct form_printer *form = form_of(printer);
	struct field_bytes prev = field_bytes(&form->fields[PREV_COMM], record, form->swap);
	struct field_bytes next = field_bytes(&form->fields[NEXT_COMM], record, form->swap);
	char *at = buf_reserve(out, (size_t)prev.len + next.len + LINE_ROOM);

	if (unlikely(!at))
		return;
	at = put_task(at, prev, form_number(form, PREV_PID, record),
		      (int32_t)form_number(form, PREV_PRIO, record));
	at = put_state(put_literal(at, " "), form, form_number(form, PREV_STATE, record));
	at = put_task(put_literal(at, " ==> "), next, form_number(form, NEXT_PID, record),
		      (int32_t)form_number(form, NEXT_PRIO, record));
	buf_commit(out, at);
}

static void name_state(struct form_printer *form, uint32_t mask, char letter)
{
	if (!mask || mask & (mask - 1))
		return;
	form->known_states |= mask;
	form->state_letters[__builtin_ctz(mask)] = letter;
}

/* The bits have changed their meanings over time, so read the format's { 0x10, "X" } pairs. */
static void read_state_letters(struct form_printer *form, const struct event_format *format)
{
	static const char since_linux_4_14[] = "SDTtXZPI";

	for (struct token token = token_at(format->print_fmt); token.kind != TOKEN_END;
	     token = token_after(token)) {
		if (!token_is(token, "{"))
			continue;

		struct token mask = token_after(token), comma = token_after(mask);
		struct token name = token_after(comma);

		if (mask.kind == TOKEN_NUMBER && token_is(comma, ",") &&
		    name.kind == TOKEN_STRING && name.len > strlen("\"\""))
			name_state(form, strtoul(mask.text, NULL, 0), name.text[1]);
	}
	if (form->known_states)
		return;
	for (size_t bit = 0; since_linux_4_14[bit]; bit++)
		name_state(form, UINT32_C(1) << bit, since_linux_4_14[bit]);
}

const struct form form_sched_switch = {
	.system = "sched",
	.events = "sched_switch",
	.fields = { "$prev_comm", "prev_pid", "prev_prio", "prev_state", "$next_comm", "next_pid",
		    "next_prio" },
	.print = print_switch,
	.prepare = read_state_letters,
};

enum {
	COMM,
	PID,
	PRIO,
	SUCCESS,
	TARGET_CPU
};

static void print_wakeup(const struct printer *printer, const struct record *record,
			 struct buf *out)
{
	const struct form_printer *form = form_of(printer);
	struct field_bytes comm = field_bytes(&form->fields[COMM], record, form->swap);
	char *at = buf_reserve(out, (size_t)comm.len + LINE_ROOM);

	if (unlikely(!at))
		return;
	/* Unlike the switch's, this priority is unsigned: a deadline task has 4294967295. */
	at = put_task(at, comm, form_number(form, PID, record), form_number(form, PRIO, record));
	if (form_has(form, SUCCESS))
		at = put_signed(put_literal(at, " success="), form_number(form, SUCCESS, record));
	if (form_has(form, TARGET_CPU)) {
		uint64_t cpu = form_number(form, TARGET_CPU, record);

		at = put_literal(at, " CPU:");
		at = cpu < 1000 ? put_decimal_fixed(at, cpu, 3) : put_decimal(at, cpu);
	}
	buf_commit(out, at);
}

const struct form form_sched_wakeup = {
	.system = "sched",
	.events = "sched_wakeup sched_wakeup_new",
	.fields = { "$comm", "pid", "prio", "?success", "?target_cpu" },
	.print = print_wakeup,
};
