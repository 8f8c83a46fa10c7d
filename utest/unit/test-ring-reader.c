// SPDX-License-Identifier: MIT
/* The recorder's side of an application's ring, whatever is in it. */
#include <stdio.h>

#include "sources/annotations/ring-reader.h"
#include "unit.h"

#define RECORDING 7

struct rig {
	struct string_table string_table;
	struct ring_reading reading;
	struct ring_reader reader;
	uint32_t head;
	struct task_names task_names;
};

static void put(struct rig *rig, struct unit unit)
{
	rig->reader.ring->units[rig->head++ % RING_UNITS] = unit;
}

/* Just short of where positions wrap. */
static void rig_open(struct rig *rig, uint64_t min_duration)
{
	*rig = (struct rig){ EMPTY_STRING_TABLE,
			     { &rig->string_table, NULL, RECORDING, min_duration,
			       .task_names = &rig->task_names, .timebase.latest.ns = UINT32_MAX },
			     { aligned_alloc(_Alignof(struct ring), sizeof(struct ring)), 1 },
			     -100,
			     EMPTY_TASK_NAMES };
	memset(rig->reader.ring, 0, sizeof(struct ring));
	rig->reader.ring->head = rig->head;
	ring_reader_skip_old(&rig->reader);
	put(rig, (struct unit){ 1, RECORDING, .kind = UNIT_THREAD });
	put(rig, (struct unit){ .kind = UNIT_LABEL });
}

static void rig_close(struct rig *rig)
{
	free(rig->reader.ring);
	ring_reader_release(&rig->reader);
	string_table_release(&rig->string_table);
	task_names_release(&rig->task_names);
}

static void rig_fill(struct rig *rig)
{
	rig->reader.ring->head = rig->head;
	ring_reader_look(&rig->reader);
	CHECK_OK(ring_reader_fill(&rig->reader, &rig->reading));
}

TEST(any_ring_gives_known_events_in_order)
{
	for (int run = 0; run < 2; run++) {
		uint64_t last = 0, taken = 0;
		struct rig rig;

		rig_open(&rig, run * 1000);
		for (int round = 0; round < 3000; round++) {
			for (size_t i = unit_random_below(40); i--;) {
				struct unit unit = { round * 1000 + i, unit_random_below(2), 0,
						     1 + unit_random_below(UNIT_KIND_COUNT) };

				unit.label = unit.kind == UNIT_THREAD ? RECORDING : unit.label;
				if (!unit_random_below(20))
					unit_mutate(&unit, sizeof(unit));
				put(&rig, unit);
			}
			rig.head += unit_random_below(100) ? 0 : unit_random();
			rig_fill(&rig);
			for (const struct annotation *next;
			     (next = ring_reader_next(&rig.reader)) && unit_random_below(50);
			     rig.reader.first++, taken++) {
				CHECK(next->ts >= last && next->ts <= UINT32_MAX);
				CHECK(!next->kind || next->kind == UNIT_LOSS ||
				      (next->kind >= UNIT_SPAN_BEGIN &&
				       next->kind < UNIT_KIND_COUNT && next->tid > 0));
				last = next->ts;
			}
		}
		CHECK(taken > 10000);
		rig_close(&rig);
	}
}

TEST(exactly_the_short_calls_are_left_out)
{
	enum {
		STEPS = 20000,
		SHORTEST = 12
	};
	static uint8_t kept[STEPS];
	uint32_t stack[STEPS] = { 0 }, depth = 0, checked = 0;
	struct rig rig;

	rig_open(&rig, SHORTEST);
	for (uint32_t now = 0; now < STEPS; now++) {
		const uint8_t kinds[] = { UNIT_MARK, UNIT_PY_CALL, UNIT_PY_RETURN };

		kept[now] = kinds[unit_random_below(depth ? 3 : 2)];
		put(&rig, (struct unit){ now, .kind = kept[now] });
		if (kept[now] == UNIT_PY_CALL)
			stack[depth++] = now;
		else if (kept[now] == UNIT_PY_RETURN && depth && now - stack[--depth] < SHORTEST)
			kept[now] = kept[stack[depth]] = 0;
		if (now < SHORTEST || unit_random_below(8))
			continue;
		rig_fill(&rig);
		for (; checked <= now - SHORTEST; checked++) {
			const struct annotation *next;

			while ((next = ring_reader_next(&rig.reader)) && next->ts <= checked) {
				rig.reader.first++;
				CHECK_EQ(next->kind, kept[next->ts]);
				kept[next->ts] = 0;
			}
			CHECK_EQ(kept[checked], 0);
		}
	}
	rig_close(&rig);
}

TEST(endless_names_leave_room_for_other_sources)
{
	struct string_table string_table = EMPTY_STRING_TABLE;
	char name[LONGEST_TAIL];
	uint64_t address;

	for (int i = 0; string_table.text_size <= MAX_UNTRUSTED_TEXT; i++) {
		snprintf(name, sizeof(name), "%04000d", i);
		CHECK_OK(string_table_untrusted_string(&string_table, name, &address));
	}
	CHECK_FAILS(string_table_untrusted_string(&string_table, "new", &address), "32 MiB");
	CHECK_OK(string_table_untrusted_string(&string_table, name, &address));
	CHECK_OK(string_table_string(&string_table, "new", &address));
	string_table_release(&string_table);
}
