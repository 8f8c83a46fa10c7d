// SPDX-License-Identifier: MIT
#include "annotate/values.h"

/* Bytes go straight into the ring, since a signal handler's stack may have no room for a copy. */
struct tail {
	char *ring;
	uint32_t start; /* in bytes, as is the size */
	uint32_t size;
};

static void put_bytes(struct tail *tail, const void *bytes, size_t size)
{
	const size_t ring_size = RING_UNITS * sizeof(struct unit);
	size_t at = (tail->start + tail->size) % ring_size;
	size_t first = size < ring_size - at ? size : ring_size - at;

	memcpy(tail->ring + at, bytes, first);
	memcpy(tail->ring, (const char *)bytes + first, size - first);
	tail->size += size;
}

static void put_text(struct tail *tail, const char *text, size_t most)
{
	text = text ? text : "(null)";

	size_t size = label_cut(text, most);
	const char *ending = text[size] ? CUT_ENDING : "";

	put_bytes(tail, text, size);
	put_bytes(tail, ending, strlen(ending) + 1);
}

static void put_value(struct tail *tail, const struct flyrec_span_value *value)
{
	bool is_known = value->type >= FLYREC_SPAN_TEXT && value->type <= FLYREC_SPAN_BOOL;
	uint8_t type = is_known ? value->type : FLYREC_SPAN_TEXT;

	put_bytes(tail, &type, sizeof(type));
	put_text(tail, value->key, LONGEST_KEY);
	if (type == FLYREC_SPAN_TEXT)
		put_text(tail, is_known ? value->as.text : "(unknown type)", LONGEST_VALUE);
	else
		put_bytes(tail, &value->as, sizeof(uint64_t));
}

/* Returns how many units they take, from @position on. */
static uint32_t put_values(struct ring *ring, uint32_t position,
			   const struct flyrec_span_value *values, size_t count)
{
	struct tail tail = { (char *)ring->units, position % RING_UNITS * sizeof(struct unit) };

	for (size_t i = 0; i < count && i < MAX_VALUES; i++)
		put_value(&tail, &values[i]);
	if (count > MAX_VALUES) {
		struct flyrec_span_value rest =
			flyrec_int_value(CUT_ENDING, (int64_t)(count - MAX_VALUES));

		put_value(&tail, &rest);
	}
	put_bytes(&tail, &(struct unit){ 0 }, -tail.size % sizeof(struct unit));
	return tail.size / sizeof(struct unit);
}

static void put_begin(struct producer *producer, struct unit begin, uint64_t token,
		      const struct flyrec_span_value *values, size_t count)
{
	struct unit *units = producer->ring->units;

	units[(producer->head + 1) % RING_UNITS] = (struct unit){ token };
	begin.tail_units = 1 + put_values(producer->ring, producer->head + 2, values, count);
	begin.cpu = PRODUCER_CPU();
	begin.time = producer_read_clock(producer);
	units[producer->head % RING_UNITS] = begin;
	producer->head += 1 + begin.tail_units;
	if (producer->values_announced != producer->joined)
		units[producer->head++ % RING_UNITS] = (struct unit){ .kind = UNIT_USES_VALUES };
	producer->values_announced = producer->joined;
	/* The recorder must see the units before it sees the head. */
	atomic_store_explicit(&producer->ring->head, producer->head, memory_order_release);
}

void annotate_begin_with(struct producer *producer, enum unit_kind kind, const char *name,
			 uint64_t token, const struct flyrec_span_value *values, size_t count,
			 bool may_wait)
{
	struct label label = label_of_name(name);

	if (!values || !count) {
		producer_write(producer, kind, &label, &token, may_wait);
		return;
	}
	if (producer->is_busy) {
		producer_lose(producer);
		return;
	}
	producer->is_busy = true;
	atomic_signal_fence(memory_order_seq_cst);

	const struct label_slot *slot = annotate_prepare(producer, &label, may_wait);

	if (slot)
		put_begin(producer, (struct unit){ .label = slot->number, .kind = kind }, token,
			  values, count);
	else
		producer_lose(producer);
	atomic_signal_fence(memory_order_seq_cst);
	producer->is_busy = false;
}
