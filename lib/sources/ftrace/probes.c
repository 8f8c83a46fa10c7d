// SPDX-License-Identifier: MIT
/* --kprobe and its like: events that are made for the recording, and then selected as by -e. */
#include <inttypes.h>

#include "kernel/collect.h"
#include "sources/ftrace/internal.h"

static struct error *blame(const struct ftrace_event_config *request, struct error *err)
{
	return error_wrap(err, "%s '%s'", probe_kind_flag(request->probe->kind), request->pattern);
}

static struct error *plan_one(struct ftrace_source *ftrace, const struct ftrace_buffer *buffer,
			      const struct ftrace_event_config *request)
{
	struct ftrace_probes *probes = &ftrace->probes;

	/* The same probe for a second buffer. */
	if (ftrace_pattern_of(ftrace, request) != request->pattern)
		return NULL;
	TRY(blame(request, probes_plan(&probes->made, &ftrace->tracing, request->probe)));

	struct ftrace_probe_event *event = array_push(&probes->events);

	if (!event)
		return error_nomem();
	*event = (struct ftrace_probe_event){ request, buffer };
	array_for_each(probe, &probes->made.list)
		if (probe->spec == request->probe)
			buf_printf(&event->pattern, "%s%s:%s", event->pattern.len ? "," : "",
				   event_own_system(&ftrace->tracing).text, probe->name);
	buf_string(&event->pattern);
	return buf_check(&event->pattern);
}

static void pair(struct ftrace_source *ftrace, const struct ftrace_probe_event *entry,
		 const struct ftrace_probe_event *exit)
{
	const struct ftrace_event_config *first = entry->request, *last = exit->request;

	if (entry->buffer != exit->buffer || first->excluded != last->excluded)
		return;
	if (!probes_pair(&ftrace->probes.made,
			 (struct probe_end){ first->probe, first->filters.list.count },
			 (struct probe_end){ last->probe, last->filters.list.count }))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "the probes of '%s' make no spans, since the entry and the return both have "
		       "a filter",
		       first->pattern);
}

struct error *ftrace_create_probes(struct ftrace_source *ftrace)
{
	struct ftrace_probes *probes = &ftrace->probes;

	array_for_each(buffer, &ftrace->buffers)
		array_for_each(request, &buffer->config->events)
			if (request->probe)
				TRY(plan_one(ftrace, buffer, request));
	array_for_each(entry, &probes->events)
		array_for_each(exit, &probes->events)
			pair(ftrace, entry, exit);
	array_for_each(event, &probes->events)
		TRY(blame(event->request,
			  probes_define(&probes->made, &ftrace->tracing, event->request->probe)));
	probes_settle(&probes->made);
	return NULL;
}

const char *ftrace_pattern_of(const struct ftrace_source *ftrace,
			      const struct ftrace_event_config *request)
{
	if (!request->probe)
		return request->pattern;
	array_for_each(event, &ftrace->probes.events)
		if (!strcmp(event->request->pattern, request->pattern) &&
		    !memcmp(&event->request->probe->kind, &request->probe->kind,
			    sizeof(struct probe_kind)))
			return event->pattern.data;
	return request->pattern;
}

struct error *ftrace_collect_format(struct ftrace_source *ftrace, const struct event_name *event)
{
	const struct probe *probe = probes_find(&ftrace->probes.made, &ftrace->tracing, event);
	auto_buf struct buf text = { 0 };

	if (!probe)
		return collect_format(ftrace->tracing.dir, event, ftrace->context.metadata);
	TRY(probe_read_format(probe, &ftrace->tracing, &text));
	return metadata_add_format(ftrace->context.metadata, PROBE_SYSTEM, text.data, text.len);
}

struct error *ftrace_translate_trigger(const struct ftrace_source *ftrace, const char *trigger,
				       struct buf *out)
{
	static const char *const mentions[] = { "able_event:" PROBE_SYSTEM ":",
						"able_hist:" PROBE_SYSTEM ":",
						"onmatch(" PROBE_SYSTEM "." };

	for (size_t i = 0; ftrace->probes.events.count && i < ARRAY_SIZE(mentions); i++) {
		for (const char *found; (found = strstr(trigger, mentions[i]));) {
			const char *after = found + strlen(mentions[i]) - 1;

			buf_append(out, trigger, after - strlen(PROBE_SYSTEM) - trigger);
			buf_puts(out, event_own_system(&ftrace->tracing).text);
			trigger = after;
		}
	}
	buf_puts(out, trigger);
	return buf_check(out);
}

void ftrace_begin_misses(struct ftrace_source *ftrace)
{
	warn_if_failed(ftrace->context.notifier,
		       probes_count_misses(&ftrace->probes.made, &ftrace->tracing));
}

void ftrace_end_misses(struct ftrace_source *ftrace)
{
	struct probes *probes = &ftrace->probes.made;

	warn_if_failed(ftrace->context.notifier, probes_count_misses(probes, &ftrace->tracing));
	array_for_each(probe, &probes->list)
		ftrace->source.missed += probe->new_misses;
}

struct error *ftrace_collect_misses(struct ftrace_source *ftrace)
{
	array_for_each(probe, &ftrace->probes.made.list) {
		if (!probe->new_misses)
			continue;
		notify(ftrace->context.notifier, NOTICE_ERROR,
		       "the probe %s missed %" PRIu64 " calls, of any task, that came inside "
		       "another probe or while too many awaited their return",
		       probe->name, probe->new_misses);
		/* They count since the start, which says nothing of a window. */
		if (ftrace->config->keeping != KEEP_NEWEST)
			TRY(metadata_add_text_option(ftrace->context.metadata, ID_CPUSTAT,
						     strf("Probe: %s\nmissed calls: %" PRIu64 "\n",
							  probe->name, probe->new_misses)
							     .text));
	}
	return NULL;
}

void ftrace_release_probes(struct ftrace_probes *probes)
{
	probes_release(&probes->made);
	array_for_each(event, &probes->events)
		buf_release(&event->pattern);
	free(probes->events.items);
}
