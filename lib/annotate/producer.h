/* SPDX-License-Identifier: MIT */
/* A thread's end of its ring. What every event goes through is inline, for the Python hook too. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "annotate/layout.h"
#include "annotate/ticks.h"

#ifndef PRODUCER_CPU
#define PRODUCER_CPU sched_getcpu
#endif

#define LABEL_SLOT_BITS 15
#define LONGEST_THREAD_NAME 63
/* With a tail for its value. */
#define LONGEST_EVENT_UNITS 2

/* A text that a thread sends once, and then refers to by number. */
struct label {
	uint64_t key; /* its hash, which is all that is compared; not 0 */
	const char *text;
	uint32_t size; /* at most LONGEST_TAIL - 1 */
	uint32_t line;
};

struct label_slot {
	uint64_t key;
	uint32_t number;
};

struct producer {
	struct segment_header *header;
	struct ring *ring;
	uint32_t joined;    /* the recording to which the thread has introduced itself */
	uint32_t ready_for; /* the same, but 0 while the thread has a loss to tell of */
	clockid_t clock;
	uint32_t head;
	uint32_t limit;	    /* up to which the ring is known to be free */
	uint32_t told_lost; /* in a UNIT_LOSS */
	uint32_t label_count;
	bool is_busy;	 /* so this is a signal handler, which must not write */
	bool is_stalled; /* a wait for room was in vain, and none has come since */
	pid_t tid;
	char task_name[sizeof(struct unit)]; /* the kernel's, at the first call */
	char name[LONGEST_THREAD_NAME + 1];
	bool is_name_cut;
	struct label_slot *slots;

	uint32_t values_announced; /* the recording that has had a UNIT_USES_VALUES */

	struct producer *next; /* of all in the process */
	bool is_taken;	       /* a ring outlives its thread, and serves a later one */
};

/* The other models may call malloc(), and are slower. */
#define STATIC_TLS __attribute__((tls_model("initial-exec")))

extern __thread struct producer *annotate_self STATIC_TLS __attribute__((visibility("hidden")));

/* A thread's first call. If that fails, it gives one with no ring, which is never switched on. */
struct producer *annotate_begin_thread(void);
/* Makes room, and sends all that must come before an event. NULL if the ring is full. */
const struct label_slot *annotate_prepare(struct producer *producer, const struct label *label,
					  bool may_wait);
void annotate_name_thread(const char *name, bool may_wait);

/* NULL unless the thread is being recorded. */
static inline struct producer *annotate_recorded(void)
{
	struct producer *producer = annotate_self;

	if (__builtin_expect(!producer, 0))
		producer = annotate_begin_thread();
	return atomic_load_explicit(&producer->header->recording, memory_order_relaxed) ? producer
											: NULL;
}

static inline uint64_t label_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static inline struct label label_of(const char *text, size_t size, uint32_t line)
{
	uint64_t hash = label_mix(size, (uint64_t)line << 32), word = 0;

	if (size < sizeof(word)) {
		for (size_t at = 0; at < size; at++)
			word = word << 8 | (unsigned char)text[at];
	} else {
		for (size_t at = 0; at + sizeof(word) < size; at += sizeof(word)) {
			memcpy(&word, text + at, sizeof(word));
			hash = label_mix(hash, word);
		}
		memcpy(&word, text + size - sizeof(word), sizeof(word));
	}
	hash = label_mix(hash, word);
	return (struct label){ hash ? hash : 1, text, size, line };
}

/* How much of @text is kept: at most @most bytes, and no part of a UTF-8 character. */
static inline size_t label_cut(const char *text, size_t most)
{
	size_t size = strnlen(text, most);

	for (int i = 0; i < 3 && size && (text[size] & 0xc0) == 0x80; i++)
		size--;
	return size;
}

static inline struct label label_of_name(const char *name)
{
	name = name ? name : "(null)";

	size_t size = label_cut(name, LONGEST_NAME);

	return label_of(name, size, name[size] ? LINE_OF_CUT_NAME : 0);
}

/* Its own, or the free one that it would take. */
static inline struct label_slot *label_find(const struct producer *producer, uint64_t key)
{
	for (size_t at = key >> (64 - LABEL_SLOT_BITS);; at++) {
		struct label_slot *slot = &producer->slots[at % (1 << LABEL_SLOT_BITS)];

		if (__builtin_expect(slot->key == key, 1) || !slot->key)
			return slot;
	}
}

static inline uint64_t producer_read_clock(const struct producer *producer)
{
	struct timespec now;

	if (__builtin_expect(producer->clock == CLOCK_OF_TICKS, 1))
		return ticks_read();
	clock_gettime(producer->clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* There is room for it. */
static inline void producer_put_event(struct producer *producer, enum unit_kind kind,
				      uint32_t label, const uint64_t *value)
{
	uint16_t cpu = PRODUCER_CPU();
	uint64_t time = producer_read_clock(producer);
	struct ring *ring = producer->ring;
	uint32_t head = producer->head;

	ring->units[head++ % RING_UNITS] = (struct unit){ time, label, cpu, kind, value != NULL };
	if (value)
		ring->units[head++ % RING_UNITS].time = *value;
	producer->head = head;
	/* The recorder must see the units before it sees the head. */
	atomic_store_explicit(&ring->head, head, memory_order_release);
}

static inline void producer_lose(struct producer *producer)
{
	/* A release, so that whoever sees the count also sees the events before the loss. */
	atomic_fetch_add_explicit(&producer->ring->lost, 1, memory_order_release);
	producer->ready_for = 0;
}

static inline bool producer_is_ready(const struct producer *producer)
{
	return __builtin_expect(producer->limit - producer->head >= LONGEST_EVENT_UNITS, 1) &&
	       __builtin_expect(producer->ready_for ==
					atomic_load_explicit(&producer->header->recording,
							     memory_order_relaxed),
				1);
}

/* @value may be NULL. Returns false if the event is lost. */
static inline __attribute__((__always_inline__)) bool
producer_write(struct producer *producer, enum unit_kind kind, const struct label *label,
	       const uint64_t *value, bool may_wait)
{
	if (__builtin_expect(producer->is_busy, 0)) {
		producer_lose(producer);
		return false;
	}
	producer->is_busy = true;
	atomic_signal_fence(memory_order_seq_cst);

	const struct label_slot *slot = label_find(producer, label->key);

	if (__builtin_expect(slot->key != label->key || !producer_is_ready(producer), 0))
		slot = annotate_prepare(producer, label, may_wait);
	if (slot)
		producer_put_event(producer, kind, slot->number, value);
	else
		producer_lose(producer);
	atomic_signal_fence(memory_order_seq_cst);
	producer->is_busy = false;
	return slot;
}
