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
}

struct task_states task_states_of(const struct event_format *sched_switch)
{
	static const char since_linux_4_14[] = "SDTtXZPI";
	struct task_states states = { 0 };

	for (struct token token = token_at(sched_switch->print_fmt); token.kind != TOKEN_END;
	     token = token_after(token)) {
		if (!token_is(token, "{"))
			continue;

		struct token mask = token_after(token), comma = token_after(mask);
		struct token name = token_after(comma);

		if (mask.kind == TOKEN_NUMBER && token_is(comma, ",") &&
		    name.kind == TOKEN_STRING && name.len > strlen("\"\""))
			name_state(&states, strtoul(mask.text, NULL, 0), name.text[1]);
	}
	if (states.named)
		return states;
	for (size_t bit = 0; since_linux_4_14[bit]; bit++)
		name_state(&states, UINT32_C(1) << bit, since_linux_4_14[bit]);
	return states;
}
