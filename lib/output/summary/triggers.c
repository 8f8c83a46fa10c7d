// SPDX-License-Identifier: MIT
/* The triggers that made a flight recorder save the file. */
#include "output/summary/section.h"

#define MOST_TRIGGERS 1024

static struct error *add_trigger(struct interval_sink *sink, const struct stream_state *stream,
				 const struct scan_event *event)
{
	struct section *section = container_of(sink, struct section, sink);
	struct summary *summary = section->summary;
	struct field_bytes text = event_text(event, NOTE_TEXT);
	struct summary_row *row;

	(void)stream;
	if (summary_table(summary, section->type)->stored.count == MOST_TRIGGERS) {
		summary->over_limits++;
		return NULL;
	}
	TRY(add_row(section, section->type,
		    arena_string(&summary->arena, (const char *)text.data, text.len), &row));
	ROW_SET(row, COL_FROM, amount, event->record.ts);
	return NULL;
}

const struct summary_section triggers_section = {
	"triggers",
	"Triggers",
	{ { COL_FROM, "time" } },
	.sink = { .roles = ROLE_BIT(ROLE_TRIGGER), .event = add_trigger },
	.keeps_order = true,
	.explains = EXPLAIN_FILE,
};
