// SPDX-License-Identifier: MIT
#include "event/task-states.h"

#include "event/print/lexer.h"

static void name_state(struct task_states *states, uint32_t mask, char letter)
{
	if (!mask || mask & (mask - 1))
		return;
	states->named |= mask;
	states->letters[__builtin_ctz(mask)] = letter;
	if (letter == 'X' || letter == 'Z' || letter == 'x')
		states->ended |= mask;
	else if (letter == 'D')
		states->blocked |= mask;
	else if (letter == 'I' || letter == 'N')
		states->idle |= mask;
	else if (letter == 'T' || letter == 't')
		states->stopped |= mask;
	else if (letter == 'P')
		states->parked |= mask;
}

/* Whether @token starts the end of `REC->prev_state & 0x1000 ? "+" : ""`. */
static bool marks_preemption_with_0x1000(struct token token)
{
	return token.kind == TOKEN_NUMBER && strtoul(token.text, NULL, 0) == 0x1000 &&
	       token_is(token_after(token), "?");
}

struct task_states task_states_of(const struct event_format *sched_switch)
{
	static const char since_linux_4_14[] = "SDTtXZPI";
	struct task_states states = { 0 };
	bool has_old_mark = false;

	for (struct token token = token_at(sched_switch->print_fmt); token.kind != TOKEN_END;
	     token = token_after(token)) {
		has_old_mark |= marks_preemption_with_0x1000(token);
		if (!token_is(token, "{"))
			continue;

		struct token mask = token_after(token), comma = token_after(mask);
		struct token name = token_after(comma);

		if (mask.kind == TOKEN_NUMBER && token_is(comma, ",") &&
		    name.kind == TOKEN_STRING && name.len > strlen("\"\""))
			name_state(&states, strtoul(mask.text, NULL, 0), name.text[1]);
	}
	/* Only Linux 4.14 has the new letters with the old mark, and it stores an index by mistake.
	 */
	states.is_index = has_old_mark && states.letters[7] == 'I';
	if (states.named)
		return states;
	for (size_t bit = 0; since_linux_4_14[bit]; bit++)
		name_state(&states, UINT32_C(1) << bit, since_linux_4_14[bit]);
	return states;
}
