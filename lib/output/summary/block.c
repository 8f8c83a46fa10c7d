/* The time that a device takes over a request, from its issue to its completion. */
#include "output/summary/state.h"
#include "output/summary/words.h"

#define SECTOR_SIZE 512
#define MINOR_BITS 20
/* Requests in flight are kept in a fixed table, since some never complete within the trace. */
#define SET_BITS 13
#define SET_SIZE 8

enum {
	DEVICE,
	SECTOR,
	SECTOR_COUNT,
	RWBS,
	ERROR,
	OLD_ERROR
};

struct request {
	struct moment start;
	uint64_t kind; /* the device and the operation */
	uint64_t sector;
	uint64_t bytes;
	bool was_passed_over; /* by a completion that went to an older one */
};

/* A leading F asks for a flush before the operation, unless it is the operation. */
static uint8_t operation_of(const struct sighting *seen)
{
	struct field_bytes rwbs = text_at(seen, RWBS);

	if (rwbs.len > 1 && rwbs.data[0] == 'F' && strchr("RWDFN", rwbs.data[1]))
		return rwbs.data[1];
	return rwbs.len ? rwbs.data[0] : 'N';
}

static const char *name_operation(const struct sighting *seen)
{
	static const char *const names[UINT8_MAX + 1] = {
		['R'] = "read", ['W'] = "write", ['D'] = "discard", ['F'] = "flush"
	};
	const char *name = names[operation_of(seen)];
	uint32_t device = int_at(seen, DEVICE);

	return summary_text(seen->machine->summary, "%u,%u %s", device >> MINOR_BITS,
			    device & ((1 << MINOR_BITS) - 1), name ? name : "other");
}

static struct request describe(const struct sighting *seen)
{
	uint64_t sectors = (uint32_t)int_at(seen, SECTOR_COUNT);

	/* A request with no data is issued at sector 0, and may complete at -1. */
	return (struct request){ moment_anywhere(seen),
				 (uint64_t)(uint32_t)int_at(seen, DEVICE) << 8 | operation_of(seen),
				 sectors ? number_at(seen, SECTOR) : 0, sectors * SECTOR_SIZE };
}

static bool is_same(const struct request *kept, const struct request *request)
{
	return kept->start.coverage && kept->kind == request->kind &&
	       kept->sector == request->sector;
}

static struct request *set_of(struct request *table, const struct request *request)
{
	uint64_t hash = (request->kind * GOLDEN_RATIO + request->sector) * GOLDEN_RATIO;

	return table + (hash >> (64 - SET_BITS)) * SET_SIZE;
}

/*
 * One whose end may not be in the trace would take the completion of each later one for its sector.
 * Where requeues were not recorded, a request may be issued twice, and the second is passed over.
 */
static bool may_have_ended(const struct machine *machine, const struct request *kept)
{
	return !is_whole_since(kept->start.coverage, kept->start.ts) ||
	       (kept->was_passed_over &&
		!catalog_format_by_name(machine->trace->catalog, "block", "block_rq_requeue"));
}

/* A free place, or else the oldest request's. */
static struct request *place_in(struct request *set)
{
	struct request *best = set;

	for (struct request *kept = set; kept < set + SET_SIZE && best->start.coverage; kept++)
		if (!kept->start.coverage || kept->start.ts < best->start.ts)
			best = kept;
	return best;
}

static struct error *read_issue(const struct sighting *seen)
{
	struct machine *machine = seen->machine;
	struct request request = describe(seen);

	if (!machine->requests)
		machine->requests = calloc(SET_SIZE << SET_BITS, sizeof(request));
	if (!machine->requests)
		return error_nomem();

	struct request *set = set_of(machine->requests, &request);

	for (struct request *kept = set; kept < set + SET_SIZE; kept++)
		if (is_same(kept, &request) && may_have_ended(machine, kept))
			kept->start.coverage = NULL;

	struct request *place = place_in(set);

	machine->summary->overflow += machine->timings[TOPIC_BLOCK].count && place->start.coverage;
	*place = request;
	return NULL;
}

/* The request will be issued again. It is put back at once, so it is the newest. */
static struct error *read_requeue(const struct sighting *seen)
{
	if (!seen->machine->requests)
		return NULL;

	struct request request = describe(seen), *newest = NULL;
	struct request *set = set_of(seen->machine->requests, &request);

	for (struct request *kept = set; kept < set + SET_SIZE; kept++)
		if (is_same(kept, &request) && (!newest || kept->start.ts > newest->start.ts))
			newest = kept;
	if (newest)
		newest->start.coverage = NULL;
	return NULL;
}

static struct error *read_completion(const struct sighting *seen)
{
	if (!seen->machine->requests)
		return NULL;

	struct request request = describe(seen), *issued = NULL;
	struct request *set = set_of(seen->machine->requests, &request);
	struct timing *timing;
	size_t candidates = 0;

	/* Nothing in the events tells two requests for one sector apart. */
	for (struct request *kept = set; kept < set + SET_SIZE; kept++) {
		if (!is_same(kept, &request))
			continue;
		candidates++;
		kept->was_passed_over = true;
		if (!issued || kept->start.ts < issued->start.ts)
			issued = kept;
	}
	if (!issued)
		return NULL;
	if (interval_counts(&issued->start, seen)) {
		TRY(timing_for(seen, TOPIC_BLOCK, request.kind, name_operation, &timing));
		seen->machine->guessed_requests += candidates > 1;
		timing->bytes += issued->bytes;
		timing->errors += int_at(seen, ERROR) || int_at(seen, OLD_ERROR);
		TRY(timing_add(timing, request.start.ts - issued->start.ts, request.start.ts));
	}
	issued->start.coverage = NULL;
	return NULL;
}

struct error *note_guessed_requests(struct machine *machine)
{
	if (!machine->guessed_requests)
		return NULL;
	return add_note(
		machine->summary,
		summary_text(machine->summary,
			     "%s more than one request for the sector, and the oldest was taken. "
			     "That is too long a time if its own end was not recorded.",
			     counted(machine->guessed_requests, "block completion fits",
				     "block completions fit")
				     .text));
}

const struct event_rule block_rules[] = {
	{ "block", "block_rq_requeue", read_requeue, { "dev", "sector", "nr_sector", "rwbs" } },
	{ "block", "block_rq_issue", read_issue, { "dev", "sector", "nr_sector", "rwbs" } },
	{ "block",
	  "block_rq_complete",
	  read_completion,
	  { "dev", "sector", "nr_sector", "rwbs", "?error", "?errors" } },
	{ 0 },
};
