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
	uint64_t in_flight; /* for this sector */
	bool is_ambiguous;  /* there were two at once, and nothing in the events tells them apart */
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
				 sectors ? number_at(seen, SECTOR) : 0, sectors * SECTOR_SIZE, 1 };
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

static struct request *find_in_flight(const struct machine *machine, const struct request *request)
{
	struct request *set = machine->requests ? set_of(machine->requests, request) : NULL;

	for (size_t i = 0; set && i < SET_SIZE; i++)
		if (is_same(&set[i], request))
			return &set[i];
	return NULL;
}

static void take_one_out(struct request *kept)
{
	if (!--kept->in_flight)
		kept->start.coverage = NULL;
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

	struct request *kept = find_in_flight(machine, &request);

	if (kept && is_whole_since(kept->start.coverage, kept->start.ts)) {
		kept->in_flight++;
		kept->is_ambiguous = true;
		return NULL;
	}
	/* Its end was most likely among the lost events. */
	if (kept)
		kept->start.coverage = NULL;

	struct request *place = place_in(set_of(machine->requests, &request));

	machine->summary->overflow += machine->timings[TOPIC_BLOCK].count && place->start.coverage;
	*place = request;
	return NULL;
}

/* The request will be issued again. */
static struct error *read_requeue(const struct sighting *seen)
{
	struct request request = describe(seen), *issued = find_in_flight(seen->machine, &request);

	if (issued)
		take_one_out(issued);
	return NULL;
}

static struct error *read_completion(const struct sighting *seen)
{
	struct request request = describe(seen), *issued = find_in_flight(seen->machine, &request);
	struct timing *timing;

	if (!issued)
		return NULL;

	bool counts = interval_counts(&issued->start, seen);

	take_one_out(issued);
	seen->machine->ambiguous_requests += counts && issued->is_ambiguous;
	if (!counts || issued->is_ambiguous)
		return NULL;
	TRY(timing_for(seen, TOPIC_BLOCK, request.kind, name_operation, &timing));
	timing->bytes += issued->bytes;
	timing->errors += int_at(seen, ERROR) || int_at(seen, OLD_ERROR);
	return timing_add(timing, request.start.ts - issued->start.ts, request.start.ts);
}

struct error *note_ambiguous_requests(struct machine *machine)
{
	if (!machine->ambiguous_requests)
		return NULL;
	return add_note(
		machine->summary,
		summary_text(
			machine->summary,
			"%s left out, for fitting more than one request for the sector. Either "
			"they overlapped, or an end or a block_rq_requeue was not recorded.",
			counted(machine->ambiguous_requests, "block completion is",
				"block completions are")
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
