/* What every event has, and its text. */
#include <errno.h>
#include <inttypes.h>

#include "api/reader.h"

static bool is_event(const struct flyrec_event *event)
{
	return event && event->reader;
}

uint64_t flyrec_event_time(const struct flyrec_event *event)
{
	return is_event(event) ? event->record.ts : 0;
}

unsigned int flyrec_event_cpu(const struct flyrec_event *event)
{
	return is_event(event) ? event->record.cpu : 0;
}

pid_t flyrec_event_pid(const struct flyrec_event *event)
{
	return is_event(event) ? event->pid : 0;
}

const char *flyrec_event_comm(const struct flyrec_event *event)
{
	return is_event(event) ? tasks_name(&event->lane->trace->tasks, event->pid)->text : "";
}

const char *flyrec_event_system(const struct flyrec_event *event)
{
	return is_event(event) && event->type->format ? event->type->format->system : "";
}

const char *flyrec_event_name(const struct flyrec_event *event)
{
	return is_event(event) && event->type->format ? event->type->format->name : "";
}

const char *flyrec_event_instance(const struct flyrec_event *event)
{
	return is_event(event) ? event->lane->buffer->info.name : "";
}

size_t flyrec_event_file(const struct flyrec_event *event)
{
	return is_event(event) ? event->lane->trace_index : 0;
}

int64_t flyrec_event_lost(const struct flyrec_event *event)
{
	return is_event(event) ? join_losses(event->record.lost, event->told_loss) : 0;
}

static struct error *find_symbol(const struct flyrec_event *event, uint64_t address,
				 const char **name)
{
	const struct symbols *symbols;

	TRY(event_check(event));
	TRY(catalog_symbols(event->lane->trace->catalog, &symbols));

	const struct symbol *symbol = symbols_find(symbols, address);

	if (!symbol)
		return error_refusal(ENOENT, "%s has no symbol at %#" PRIx64,
				     event->lane->trace->file->path, address);
	*name = symbol->name;
	return NULL;
}

struct flyrec_error *flyrec_event_symbol(const struct flyrec_event *event, uint64_t address,
					 const char **name)
{
	REQUIRE(event && name);
	return api_error(find_symbol(event, address, name));
}

static struct error *find_kind(const struct flyrec_event *event, const struct kind **out)
{
	struct flyrec_reader *r = event->reader;
	struct kinds *kinds = &r->files.items[event->lane->trace_index].kinds;

	if (unlikely(!kinds->printers)) {
		kinds_release(kinds);
		TRY(kinds_init(kinds, event->lane->trace, &r->rules));
	}
	return kinds_get(kinds, trace_common_fields(kinds->trace, &event->record).id, out);
}

/* As in a report, a function is indented by the functions that were printed before it. */
static struct error *note_call(struct flyrec_event *event, struct reader_lane *lane,
			       const struct kind *kind)
{
	if (!lane->calls)
		lane->calls = calloc(1, sizeof(*lane->calls));
	if (!lane->calls)
		return error_nomem();
	event->nesting = call_path_enter(lane->calls, &kind->ftrace, &event->record);
	return NULL;
}

static struct error *make_text(struct flyrec_reader *r, unsigned int flags, struct buf *out)
{
	struct flyrec_event *event = &r->event;
	struct reader_lane *lane = &r->lanes[event->lane->index];
	struct line line = { { event->record, event->lane },
			     .lane = &lane->style,
			     .task = event->shown_task };

	TRY(find_kind(event, &line.kind));
	if (unlikely(!lane->style.trace)) {
		struct labels labels = labels_for(r->traces.items, r->traces.count);

		TRY(lane_style_init(&lane->style, event->lane, &labels, &r->options));
	}
	if (line.kind->form == FORM_FUNCTION && !event->texts_made)
		TRY(note_call(event, lane, line.kind));
	line.detail = event->nesting;
	line.event.record.lost = 0;
	r->options.nanoseconds = lane->style.time.nanoseconds = flags & FLYREC_TEXT_NANOSECONDS;
	out->len = 0;
	if (flags & FLYREC_TEXT_BODY) {
		put_line_body(&line, out);
	} else {
		put_line(&r->line_writer, &line, out);
		out->len -= !out->failed;
	}
	buf_string(out);
	return buf_check(out);
}

static struct error *get_text(const struct flyrec_event *event, unsigned int flags,
			      const char **text)
{
	TRY(event_check(event));
	TRY(check_flags(flags, TEXT_FLAGS));

	struct flyrec_reader *r = event->reader;

	if (!(event->texts_made & 1u << flags))
		TRY(make_text(r, flags, &r->texts[flags]));
	r->event.texts_made |= 1u << flags;
	*text = r->texts[flags].data;
	return NULL;
}

struct flyrec_error *flyrec_event_text(const struct flyrec_event *event, unsigned int flags,
				       const char **text)
{
	REQUIRE(event && text);
	return api_error(get_text(event, flags, text));
}
