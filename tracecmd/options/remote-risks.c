// SPDX-License-Identifier: MIT
/* The lists name what is safe, so that whatever a later kernel adds needs --allow-command. */
#include "options/remote-risks.h"

#include "base/words.h"
#include "sources/bpf.h"
#include "sources/presets.h"

#define SAFE_TRIGGERS "stacktrace traceon traceoff enable_event disable_event"
/* Not mmiotrace, which takes CPUs offline. */
#define SAFE_TRACERS                                                                     \
	"nop function function_graph blk wakeup wakeup_rt wakeup_dl irqsoff preemptoff " \
	"preemptirqsoff timerlat osnoise hwlat"
#define SAFE_TRACE_OPTIONS                                                                 \
	"stacktrace overwrite record-cmd record-tgid event-fork function-fork "            \
	"function-trace display-graph sleep-time graph-time func-args func-no-repeats "    \
	"funcgraph-args funcgraph-irqs funcgraph-retval funcgraph-retval-hex "             \
	"funcgraph-retaddr funcgraph-abstime funcgraph-cpu funcgraph-duration "            \
	"funcgraph-overhead funcgraph-overrun funcgraph-proc funcgraph-tail print-parent " \
	"sym-offset sym-addr irq-info context-info latency-format blk_cgroup blk_cgname "  \
	"blk_classic"

const char *risk_of_event(const char *text)
{
	return path_is_scriptlet(text) ? "runs a client's scriptlet" : NULL;
}

const char *risk_of_presets(const char *text)
{
	return presets_take_samples(text) ? "samples call chains" : NULL;
}

const char *risk_of_filter(const char *text)
{
	/* Which events pass it tells what a process has in its memory. */
	if (strstr(text, ".ustring"))
		return "lets a filter read a process's memory";
	/* A filter may be part of a trigger, and triggers are kept and undone by the line. */
	return strchr(text, '\n') ? "takes a filter of several lines" : NULL;
}

const char *risk_of_trigger(const char *text)
{
	text += strspn(text, " \t");
	if (!words_have_text(SAFE_TRIGGERS, text, strcspn(text, ": \t")))
		return "sets this kind of trigger";
	return risk_of_filter(text);
}

const char *risk_of_tracer(const char *text)
{
	return words_have(SAFE_TRACERS, text) ? NULL : "runs this tracer";
}

/* The kernel takes each word with a colon for a command, of which only "mod" just selects. */
const char *risk_of_function(const char *text)
{
	const char *colon = strchr(text, ':');

	if (!colon || (!strncmp(colon, ":mod:", 5) && !strchr(colon + 5, ':')))
		return NULL;
	return "sets a function command";
}

const char *risk_of_trace_option(const char *text)
{
	const char *name = strncmp(text, "no", 2) ? text : text + 2;

	return words_have(SAFE_TRACE_OPTIONS, name) ? NULL : "changes this trace option";
}
