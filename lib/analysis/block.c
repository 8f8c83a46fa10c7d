// SPDX-License-Identifier: MIT
/*
 * Block requests, from their issue to their completion. The events carry no id, so a request goes
 * by its device, operation and sector. If two such are in flight at once, their intervals are
 * uncertain.
 */
#include "analysis/trackers.h"

#define SECTOR_SIZE 512
/* Requests in flight are kept in a fixed table, since some never complete within the trace. */
#define SET_BITS 13
#define SET_SIZE 8

struct block_request {
	struct interval_start start;
	uint64_t kind; /* the device and the operation */
	uint64_t sector;
	uint64_t bytes;
	uint64_t in_flight; /* for this sector */
	bool is_ambiguous;  /* there were two at once, and nothing in the events tells them apart */
};

/* A leading F asks for a flush before the operation, unless it is the operation. */
static uint8_t operation_of(const struct scan_event *event)
{
	struct field_bytes rwbs = event_text(event, BLOCK_RWBS);

	if (rwbs.len > 1 && rwbs.data[0] == 'F' && strchr("RWDFN", rwbs.data[1]))
		return rwbs.data[1];
	return rwbs.len ? rwbs.data[0] : 'N';
}

static void name_operation(const struct scan_event *event, struct buf *out)
{
	static const char *const names[UINT8_MAX + 1] = {
		['R'] = "read", ['W'] = "write", ['D'] = "discard", ['F'] = "flush"
	};
	uint32_t device = event_int(event, BLOCK_DEVICE);
	const char *name =
		block_devices_name(&event->stream->trace->file->recording.block_devices, device);

	if (name)
		buf_puts(out, name);
	else
		buf_printf(out, "%u,%u", device >> DEVICE_MINOR_BITS,
			   device & ((1 << DEVICE_MINOR_BITS) - 1));
	buf_printf(out, " %s", names[operation_of(event)] ?: "other");
}

static struct block_request describe(const struct stream_state *stream,
				     const struct scan_event *event)
{
	uint64_t sectors = (uint32_t)event_int(event, BLOCK_SECTOR_COUNT);
	uint64_t device = (uint32_t)event_int(event, BLOCK_DEVICE);

	/* A request with no data is issued at sector 0, and may complete at -1. */
	return (struct block_request){ start_anywhere(stream), device << 8 | operation_of(event),
				       sectors ? event_number(event, BLOCK_SECTOR) : 0,
				       sectors * SECTOR_SIZE, 1 };
}

static bool is_same(const struct block_request *kept, const struct block_request *request)
{
	return kept->start.coverage && kept->kind == request->kind &&
	       kept->sector == request->sector;
}

static struct block_request *set_of(struct block_request *table,
				    const struct block_request *request)
{
	uint64_t hash = (request->kind * GOLDEN_RATIO + request->sector) * GOLDEN_RATIO;

	return table + (hash >> (64 - SET_BITS)) * SET_SIZE;
}

static struct block_request *find_in_flight(const struct file_state *file,
					    const struct block_request *request)
{
	struct block_request *set = file->requests ? set_of(file->requests, request) : NULL;

	for (size_t i = 0; set && i < SET_SIZE; i++)
		if (is_same(&set[i], request))
			return &set[i];
	return NULL;
}

static void take_one_out(struct block_request *kept)
{
	if (!--kept->in_flight)
		kept->start.coverage = NULL;
}

/* A free place, or else the oldest request's. */
static struct block_request *place_in(struct block_request *set)
{
	struct block_request *best = set;

	for (struct block_request *kept = set; kept < set + SET_SIZE && best->start.coverage;
	     kept++)
		if (!kept->start.coverage || kept->start.ts < best->start.ts)
			best = kept;
	return best;
}

struct error *track_block_issue(struct stream_state *stream, const struct scan_event *event)
{
	struct file_state *file = stream->file;
	struct block_request request = describe(stream, event);

	if (!file->requests)
		file->requests = calloc(SET_SIZE << SET_BITS, sizeof(request));
	if (!file->requests)
		return error_nomem();

	struct block_request *kept = find_in_flight(file, &request);

	if (kept && is_whole_since(kept->start.coverage, kept->start.ts)) {
		kept->in_flight++;
		kept->is_ambiguous = true;
		return NULL;
	}
	/* The earlier request's end was most likely among the lost events. */
	if (kept)
		kept->start.coverage = NULL;

	struct block_request *place = place_in(set_of(file->requests, &request));

	/* Where no completion is recorded, the table fills up with nothing lost. */
	file->analysis->over_limits += file->has_completions && place->start.coverage;
	*place = request;
	return NULL;
}

/* The request will be issued again. */
struct error *track_block_requeue(struct stream_state *stream, const struct scan_event *event)
{
	struct block_request request = describe(stream, event);
	struct block_request *issued = find_in_flight(stream->file, &request);

	if (issued)
		take_one_out(issued);
	return NULL;
}

struct error *track_block_completion(struct stream_state *stream, const struct scan_event *event)
{
	struct file_state *file = stream->file;
	struct block_request request = describe(stream, event);
	struct block_request *issued = find_in_flight(file, &request);
	struct interned_name *name;

	if (!issued)
		return NULL;

	struct interval interval;

	interval_end(&interval, INTERVAL_BLOCK_IO, &issued->start, stream);
	take_one_out(issued);
	if (issued->is_ambiguous) {
		file->ambiguous_requests += !interval.flags;
		interval.flags |= INTERVAL_UNCERTAIN;
	}
	file->has_completions |= !interval.flags;
	TRY(interned_names_get(&file->request_names, request.kind, name_operation, event, &name));
	interval.name = name;
	interval.bytes = issued->bytes;
	interval.result = event_int(event, BLOCK_ERROR);
	return emit_end(file, &interval);
}
