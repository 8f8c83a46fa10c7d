// SPDX-License-Identifier: MIT
/* Decides whether a recording has user stacks to name, and of which tasks. */
#include "sources/ftrace/internal.h"
#include "sources/perf/user-stacks.h"

static struct error *open_user_stacks(struct ftrace_source *ftrace)
{
	auto_pid_list struct pid_list followed = { 0 };
	bool is_wanted = false, follows_all = false;
	struct event_format format;

	array_for_each(buffer, &ftrace->buffers) {
		if (!ftrace_words_have(&buffer->config->options, "userstacktrace"))
			continue;
		is_wanted = true;
		follows_all |= !buffer->followed.list.count;
		array_for_each(pid, &buffer->followed.list)
			TRY(pid_list_add(&followed, *pid));
	}
	if (!is_wanted)
		return NULL;
	if (follows_all)
		followed.list.count = 0;
	TRY(event_load_format(&ftrace->tracing, ftrace->watch.abi, &ftrace->watch.arena, "ftrace",
			      "user_stack", &format));
	return user_stacks_open(&ftrace->context, &followed, &format, &ftrace->user_stacks);
}

void ftrace_open_user_stacks(struct ftrace_source *ftrace)
{
	warn_if_failed(ftrace->context.notifier,
		       error_advise(open_user_stacks(ftrace), "user stacks will have no names"));
}

struct error *ftrace_name_addresses(struct source *source)
{
	struct user_stacks *stacks = ftrace_of(source)->user_stacks;

	return stacks ? user_stacks_store(stacks) : NULL;
}
