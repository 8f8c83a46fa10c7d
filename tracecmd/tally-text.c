#include "tally-text.h"

#include <inttypes.h>

#include "base/quantity.h"

void tally_print_events(const struct tally *tally, struct buf *line)
{
	uint64_t count = tally->counts.events;

	buf_printf(line, "%" PRIu64 " event%s", count, count == 1 ? "" : "s");
}

void tally_print_verdict(const struct tally *tally, const char *file, const char *duration,
			 struct buf *line)
{
	bool tells_of_events = !tally->has_latency || tally->counts.events;

	if (file)
		buf_printf(line, "%s: ", file);
	if (tally->has_latency)
		buf_printf(line, "a worst latency of %" PRIu64 " us%s", tally->worst_latency_us,
			   tells_of_events ? " and " : "");
	if (tells_of_events)
		tally_print_events(tally, line);
	buf_puts(line, duration);
	if (file)
		buf_printf(line, ", %s", describe_size(tally->sink.stored).text);
	if (tally->counts.lost)
		buf_printf(line, ", %" PRIu64 " lost", tally->counts.lost);
	else if (tells_of_events)
		buf_puts(line, ", none lost");
	sink_describe_drops(tally->sink, line);
}

void tally_print_loss(const struct stream_tally *stream, struct buf *line)
{
	buf_printf(line, "%s%sCPU %u lost %" PRIu64 " of %" PRIu64 " events", stream->buffer,
		   *stream->buffer ? ": " : "", stream->cpu, stream->counts.lost,
		   stream->counts.lost + stream->counts.events);
}
