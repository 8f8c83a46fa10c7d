/* SPDX-License-Identifier: MIT */
/*
 * Takes off what anyone has attached to events and functions. The kernel lists triggers, function
 * commands and dynamic events in forms that it does not take back as they are.
 */
#pragma once

#include "kernel/instance.h"

/* Whether any event has a trigger, or any function a command. */
must_check struct error *attachments_exist(const struct instance *instance, bool *exist);

must_check struct error *triggers_remove_all(const struct instance *instance);
/* Those such as "schedule:traceoff", which emptying set_ftrace_filter leaves in place. */
must_check struct error *function_commands_remove_all(const struct instance *instance);

enum dynamic_kind {
	DYNAMIC_KPROBE = 1 << 0,
	DYNAMIC_KRETPROBE = 1 << 1,
	DYNAMIC_UPROBE = 1 << 2,
	DYNAMIC_URETPROBE = 1 << 3,
	DYNAMIC_EPROBE = 1 << 4,
	DYNAMIC_SYNTHETIC = 1 << 5,
	DYNAMIC_OTHER = 1 << 6, /* such as function and tracepoint probes */
	DYNAMIC_ALL = (1 << 7) - 1,
};

/* Of the event that a @line of dynamic_events lists. */
enum dynamic_kind dynamic_event_kind(const char *line);
/*
 * Probes and synthetic events, but for the @kept_kinds. Those that are in use stay, with a warning.
 */
must_check struct error *dynamic_events_remove_all(const struct tracing *tracing,
						   unsigned int kept_kinds);

/*
 * Each replaces @command with the one that removes what @line lists, or is false if it lists none.
 */
bool trigger_removal(const char *line, struct buf *command);
bool function_command_removal(const char *line, struct buf *command);
bool dynamic_event_removal(const char *line, struct buf *command);

/* The command that sets again the trigger or function command of a listing's @line. */
bool attachment_restoration(const char *line, struct buf *command);
/* Gives @file the command @removal. Undoing the journal brings back what that took away. */
must_check struct error *attachment_displace(struct instance *instance, const char *file,
					     const char *removal);
