// SPDX-License-Identifier: MIT
/* Prints a plan, or performs it. */
#include "base/terminal.h"
#include "kernel/buffer-list.h"
#include "kernel/cpu-buffer.h"
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/sqlhist/sqlhist.h"

static void put_path(const char *tracefs, const char *buffer, const char *file, struct buf *out)
{
	buf_append_shell_word(out, strf("%s/%s", tracefs, buffer_path(buffer, file).text).text);
	buf_putc(out, '\n');
}

void sqlhist_print(const struct sqlhist_plan *plan, const char *path, struct buf *out)
{
	if (*plan->buffer) {
		buf_puts(out, "mkdir -p ");
		put_path(path, "", strf("instances/%s", plan->buffer).text, out);
	}
	array_for_each(command, &plan->commands) {
		buf_puts(out, "echo ");
		buf_append_shell_word(out, command->line);
		/* A single > would remove the event's other histograms. */
		buf_puts(out, " >> ");
		put_path(path, plan->buffer, command->file, out);
	}
}

/* For such a histogram, the kernel sets the buffer's clock to "global", and so empties it. */
static bool uses_timestamps(const struct sqlhist_plan *plan)
{
	array_for_each(command, &plan->commands)
		if (strstr(command->line, "common_timestamp"))
			return true;
	return false;
}

static struct error *open_buffer(const struct sqlhist_plan *plan, struct tracing *tracing,
				 struct instance *instance)
{
	if (*plan->buffer && !instance_exists(tracing, plan->buffer)) {
		TRY(instance_create(instance, tracing, plan->buffer));
		TRY(instance_switch(instance, true));
		instance_unpin(instance);
		return NULL;
	}
	TRY(instance_open(instance, tracing, plan->buffer));
	TRY(buffer_exclude_recordings(instance, "a histogram may empty or swap its buffer"));
	if (!uses_timestamps(plan))
		return NULL;
	if (tracing_has_unsaved_events(tracing, plan->buffer))
		return error_new(ERR_USAGE,
				 "%s holds the events of a killed recording, which timestamps in a "
				 "histogram would discard; save them with 'flyrec extract -a'",
				 buffer_title(plan->buffer).text);
	TRY(instance_check_reusable(instance));

	struct cpu_stats total;

	TRY(instance_sum_stats(instance, &total));
	if (total.unread)
		notify(tracing->notifier, NOTICE_WARNING,
		       "the kernel discards the events in %s, to set its clock for the timestamps",
		       buffer_title(plan->buffer).text);
	return instance_save(instance, "trace_clock");
}

struct error *sqlhist_apply(const struct sqlhist_plan *plan, struct tracing *tracing)
{
	__attribute__((cleanup(instance_close))) struct instance instance = INSTANCE_CLOSED;

	if (!setting_exists(tracing->dir, "events/ftrace/print/hist"))
		return feature_advise(error_new(ERR_UNSUPPORTED, "this kernel has no histograms"),
				      FEATURE_TRIGGER, "hist");
	TRY(open_buffer(plan, tracing, &instance));
	array_for_each(command, &plan->commands)
		TRY(error_wrap(instance_add_command(&instance, command->file, command->line), "%s",
			       instance_path(&instance, command->file).text));
	journal_forget(tracing->journal, 0, journal_mark(tracing->journal));
	return NULL;
}
