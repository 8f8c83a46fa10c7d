// SPDX-License-Identifier: MIT
/* What a thread seldom has to do before an event. */
#include "annotate/producer.h"

#include <errno.h>

#define NAP_NS 100000
#define MOST_NAPS 6000
#define UNITS_FOR(bytes) (((bytes) + sizeof(struct unit) - 1) / sizeof(struct unit))
/*
 * A thread and its task's name, its own name's label and event, a loss, a label, a
 * UNIT_USES_VALUES, and an event with the longest tail.
 */
#define MOST_PREPARED_UNITS \
	(2 + 2 + UNITS_FOR(LONGEST_THREAD_NAME + 1) + 1 + 1 + UINT8_MAX + 1 + 1 + UINT8_MAX)

static bool has_room(struct producer *producer)
{
	/* An acquire, so that the recorder has read what we then overwrite. */
	producer->limit =
		atomic_load_explicit(&producer->ring->tail, memory_order_acquire) + RING_UNITS;
	return producer->limit - producer->head >= MOST_PREPARED_UNITS;
}

/* A recorder that was killed makes a thread wait once, not at each event. */
static bool wait_for_room(struct producer *producer)
{
	int saved_errno = errno;

	for (int naps = 0; naps < MOST_NAPS && producer->header->recording && !has_room(producer);
	     naps++)
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	errno = saved_errno;
	producer->is_stalled = !has_room(producer);
	return !producer->is_stalled;
}

/* It is published with the event that follows. */
static void put(struct producer *producer, struct unit unit, const char *tail, size_t size)
{
	struct unit *units = producer->ring->units;

	units[producer->head++ % RING_UNITS] = unit;
	for (size_t at = 0; at < unit.tail_units * sizeof(unit); at += sizeof(unit)) {
		struct unit part = { 0 };

		memcpy(&part, tail + at, size - at < sizeof(part) ? size - at : sizeof(part));
		units[producer->head++ % RING_UNITS] = part;
	}
}

static void forget_labels(struct producer *producer)
{
	/* Only the used ones, so as to touch no new page for writing. */
	for (struct label_slot *slot = producer->slots; producer->label_count; slot++) {
		if (slot->key) {
			slot->key = 0;
			producer->label_count--;
		}
	}
}

static const struct label_slot *send_if_new(struct producer *producer, const struct label *label)
{
	struct label_slot *slot = label_find(producer, label->key);

	if (slot->key)
		return slot;
	if (producer->label_count == MAX_LABELS) {
		forget_labels(producer);
		slot = label_find(producer, label->key);
	}
	*slot = (struct label_slot){ label->key, producer->label_count++ };
	put(producer,
	    (struct unit){ label->line, slot->number, 0, UNIT_LABEL, UNITS_FOR(label->size + 1) },
	    label->text, label->size);
	return slot;
}

static void join(struct producer *producer, uint32_t recording)
{
	producer->joined = recording;
	producer->clock = producer->header->invitation.clock;
	forget_labels(producer);
	put(producer, (struct unit){ producer->tid, recording, 0, UNIT_THREAD, 1 },
	    producer->task_name, sizeof(producer->task_name));
	if (!*producer->name)
		return;

	struct label name = label_of(producer->name, strlen(producer->name),
				     producer->is_name_cut ? LINE_OF_CUT_NAME : 0);

	producer_put_event(producer, UNIT_THREAD_NAME, send_if_new(producer, &name)->number, NULL);
}

const struct label_slot *annotate_prepare(struct producer *producer, const struct label *label,
					  bool may_wait)
{
	if (has_room(producer))
		producer->is_stalled = false;
	else if (!may_wait || producer->is_stalled || !wait_for_room(producer))
		return NULL;

	/* An acquire, for the invitation that was stored before it. */
	uint32_t recording =
		atomic_load_explicit(&producer->header->recording, memory_order_acquire);

	/* Before the count is read, since a signal handler may add to it. */
	producer->ready_for = recording;
	atomic_signal_fence(memory_order_seq_cst);

	uint32_t lost = producer->ring->lost;

	if (recording != producer->joined)
		join(producer, recording);
	if (lost != producer->told_lost)
		put(producer, (struct unit){ .label = lost, .kind = UNIT_LOSS }, NULL, 0);
	producer->told_lost = lost;
	return send_if_new(producer, label);
}

void annotate_name_thread(const char *name, bool may_wait)
{
	struct producer *producer = annotate_recorded();
	struct label label = label_of_name(name);
	size_t size = label_cut(label.text, LONGEST_THREAD_NAME);

	if (producer)
		producer_write(producer, UNIT_THREAD_NAME, &label, NULL, may_wait);
	if (!annotate_self->ring)
		return;
	*(char *)mempcpy(annotate_self->name, label.text, size) = '\0';
	annotate_self->is_name_cut = label.text[size];
}
