// SPDX-License-Identifier: MIT
/* The options that make probes. Each is also an -e, so -f, -R and -B apply to it. */
#include "options/ftrace.h"

static struct error *add_probe(const char *text, struct ftrace_config *config,
			       struct probe_kind kind)
{
	scoped(probe_spec) struct probe_spec *spec = NULL;

	TRY(probe_spec_parse(text, kind, &spec));

	struct ftrace_event_config *event = ftrace_options_add_event(config, text);

	if (!event)
		return error_nomem();
	event->excluded = config->is_excluding;
	event->probe = take_ptr(&spec);
	return NULL;
}

static struct error *add_kprobe(const char *text, void *config)
{
	return add_probe(text, config, (struct probe_kind){ 0 });
}

static struct error *add_kretprobe(const char *text, void *config)
{
	return add_probe(text, config, (struct probe_kind){ .is_return = true });
}

static struct error *add_uprobe(const char *text, void *config)
{
	return add_probe(text, config, (struct probe_kind){ .is_user = true });
}

static struct error *add_uretprobe(const char *text, void *config)
{
	return add_probe(text, config, (struct probe_kind){ .is_user = true, .is_return = true });
}

static struct error *add_usdt(const char *text, void *config)
{
	return add_probe(text, config, (struct probe_kind){ .is_user = true, .is_usdt = true });
}

#define VALUE(function) CLI_ACTION(CLI_VALUE, function)

const struct cli_option probe_options[] = {
	{ 0, "kprobe", VALUE(add_kprobe), 0, "FUNCTION",
	  "record a kernel function's calls, as in 'vfs_read(count)'", REMOTE_TRUSTED },
	{ 0, "kretprobe", VALUE(add_kretprobe), 0, "FUNCTION", "record what it returns",
	  REMOTE_TRUSTED },
	{ 0, "uprobe", VALUE(add_uprobe), 0, "FILE:FUNCTION",
	  "record the calls of a program's or library's function", REMOTE_TRUSTED },
	{ 0, "uretprobe", VALUE(add_uretprobe), 0, "FILE:FUNCTION", "record what it returns",
	  REMOTE_TRUSTED },
	{ 0, "usdt", VALUE(add_usdt), 0, "FILE:PROVIDER:NAME",
	  "record a static probe of a program or library", REMOTE_TRUSTED },
	{ 0 },
};
