/* SPDX-License-Identifier: MIT */
/* What the commands that show or steer the kernel's tracing have in common. */
#pragma once

#include "cli/messages.h"
#include "kernel/control.h"
#include "options/buffer-choice.h"

/* Open tracefs, and the buffers that a command acts on. */
struct control {
	struct verbosity verbosity;
	struct notifier notifier;
	struct tracing tracing;
	struct open_buffers buffers;
};

#define CONTROL_CLOSED            \
	{                         \
		.tracing.dir = -1 \
	}

/* @access is R_OK or W_OK. With a NULL @choice it opens no buffer. */
must_check struct error *control_open(struct control *control, int access,
				      const struct buffer_choice *choice);
/* The same, for writing. The dialect may add the top buffer to @choice, or drop absent instances.
 */
must_check struct error *control_open_present(struct control *control,
					      struct buffer_choice *choice);
void control_close(struct control *control);
#define auto_control __attribute__((cleanup(control_close)))

/* Fails if an open buffer holds a killed recording's events, which only -a may discard. */
must_check struct error *control_spare_killed(const struct control *control,
					      const struct buffer_choice *choice);

/* Undoes what killed runs left in the kernel, if it can. @notifier may be NULL. */
void undo_killed_runs(const struct notifier *notifier);

/* These write to standard output. A terminal gets control characters escaped. */
must_check struct error *control_print(struct buf *text);
/* As it comes, so @file may be a pipe. */
must_check struct error *control_print_file(const struct instance *instance, const char *file);

/* The operand function of a command that takes none. */
must_check struct error *control_refuse_operand(const char *text, void *args);
/* An int that starts as EVERY_CPU. */
extern const struct cli_type cli_one_cpu;
/* A struct buffer_choice, of at most one instance. */
extern const struct cli_type cli_one_instance;
