// SPDX-License-Identifier: MIT
/*
 * The memory that an application shares with a recorder. An input is a byte of choices, and then
 * steps, in which the application writes what it likes and the recorder takes its turns.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "event/kernel-strings.h"
#include "fuzz.h"
#include "session/soft/events.h"
#include "sources/annotations/application.h"
#include "sources/annotations/writer.h"

#define RINGS 3
#define RECORDING 7
#define START_NS 1000
/* Enough to fill the usual queue several times. More would only be slow. */
#define MOST_UNITS 10000

enum choice {
	KEEPING = 3, /* an enum keeping */
	FILTERS_CALLS = 4,
	COUNTS_TICKS = 8,
	SHORT_LONGS = 16,
	IN_NAMESPACE = 32,
};

/* A step is a byte for one of these, a byte for the ring, a u32, and the units of a PUT. */
enum step {
	PUT,	    /* so many units */
	REPEAT,	    /* those of the last PUT, so many times */
	MOVE_HEAD,  /* by that, writing nothing */
	SET_LOST,   /* to that */
	SET_RINGS,  /* to that */
	RUN_OUT,    /* of rings for so many threads */
	LOOK,	    /* so much later */
	PASS_ON,    /* what the last look found */
	READ_PAGES, /* with a flush, if that is odd */
	ATTACH,	    /* anew, as the next recording would */
	STEP_COUNT
};

/* The application's side. */
struct producer {
	int fd;
	struct segment_header *header;
	const char *last_units;
	uint32_t last_count;
	uint32_t units_left;
};

struct recorder {
	struct metadata metadata;
	struct string_table string_table;
	struct task_names task_names;
	struct shared_request shared;
	struct start_gate gate;
	struct polled_source polled;
	struct annotation_writer writer;
	struct ring_reading reading;
	struct application app;
	size_t rings_left;
	uint64_t highest_string; /* that an event points to */
	uint64_t *last_ts;	 /* of each CPU */
};

static void producer_open(struct producer *producer, unsigned int choices)
{
	int fd = memfd_create("rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	REQUIRE(fd >= 0 && !ftruncate(fd, ring_offset(RINGS)) &&
		!fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	*producer = (struct producer){
		fd, mmap(NULL, ring_offset(RINGS), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		.units_left = MOST_UNITS
	};
	REQUIRE(producer->header != MAP_FAILED);
	*producer->header =
		(struct segment_header){ SEGMENT_MAGIC, choices & IN_NAMESPACE ? 1 : getpid(), 1 };
}

static bool spend(struct producer *producer, uint32_t units)
{
	if (units > producer->units_left)
		return false;
	producer->units_left -= units;
	return true;
}

static void put_again(struct producer *producer, struct ring *ring, uint32_t times)
{
	while (times-- && producer->last_count && spend(producer, producer->last_count))
		for (uint32_t i = 0; i < producer->last_count; i++)
			memcpy(&ring->units[ring->head++ % RING_UNITS],
			       producer->last_units + i * sizeof(struct unit), sizeof(struct unit));
}

static void attach(struct recorder *r, const struct producer *producer)
{
	const struct invitation invitation = { .recording = RECORDING, .clock = CLOCK_MONOTONIC };

	REQUIRE(succeeds(
		application_open(&r->app, producer->fd, getpid(), 0, &invitation, &r->rings_left)));
	REQUIRE(r->app.header);
}

static void recorder_open(struct recorder *r, unsigned int choices)
{
	const struct source_context context = { &r->metadata, .shared = &r->shared,
						.string_table = &r->string_table,
						.gate = &r->gate };

	*r = (struct recorder){
		.metadata.abi.long_size = choices & SHORT_LONGS ? 4 : 8,
		.string_table = EMPTY_STRING_TABLE,
		.task_names = EMPTY_TASK_NAMES,
		.shared = { .keeping = MIN(choices & KEEPING, KEEP_OLDEST),
			    .buffer_size = 4 * sysconf(_SC_PAGESIZE) },
		/* Or a full buffer would wait for a reader on another thread. */
		.gate.is_shut = true,
		.reading = { &r->string_table, NULL, RECORDING, choices & FILTERS_CALLS ? 50 : 0,
			     .task_names = &r->task_names,
			     .timebase = { .counts_ticks = choices & COUNTS_TICKS,
					   .floor_ns = START_NS,
					   .latest = { START_NS, START_NS },
					   .ns_per_tick = 0.4 } },
		.rings_left = RINGS + 1,
	};
	REQUIRE(succeeds(shared_clock_find(NULL, &r->shared.clock)));
	REQUIRE(succeeds(annotation_writer_open(&r->writer, &r->polled, &context)));
	r->last_ts = calloc(r->polled.source.streams.count, sizeof(*r->last_ts));
	REQUIRE(r->last_ts);
}

static void pass_on(struct recorder *r)
{
	struct ring_reader *readers[RINGS];
	struct heap_entry room[RINGS];
	uint64_t horizon = r->reading.timebase.latest.ns - r->reading.min_duration_ns;
	size_t count = 0;

	array_for_each(reader, &r->app.readers) {
		REQUIRE(succeeds(ring_reader_fill(reader, &r->reading)));
		if (ring_reader_has_more(reader))
			horizon = MIN(horizon, reader->last_ts);
		readers[count++] = reader;
	}
	annotation_writer_merge(&r->writer, readers, room, count, horizon);
}

static void check_event(struct recorder *r, const struct stream *stream, const struct record *event)
{
	size_t kind = UNIT_SPAN_BEGIN;

	REQUIRE(event->ts >= r->last_ts[stream->cpu] && event->ts >= START_NS &&
		event->ts <= r->reading.timebase.latest.ns);
	r->last_ts[stream->cpu] = event->ts;
	if (soft_losses_told_by(stream, event))
		return;
	while (kind < UNIT_KIND_COUNT && r->writer.ids[kind] != load_u16(event->data, false))
		kind++;
	REQUIRE(kind < UNIT_KIND_COUNT && event->size >= r->writer.sizes[kind]);
	REQUIRE(event->size == r->writer.sizes[kind] || kind == UNIT_SPAN_BEGIN ||
		kind == UNIT_ASYNC_BEGIN);

	uint64_t name = load_uint(event->data + SOFT_HEADER_SIZE, r->metadata.abi.long_size, false);

	REQUIRE(name && (int32_t)load_u32(event->data + sizeof(uint32_t), false) > 0);
	r->highest_string = MAX(r->highest_string, name);
}

static void read_pages(struct recorder *r, bool flush)
{
	size_t size = sysconf(_SC_PAGESIZE), got;
	auto_free void *page = malloc(size);
	struct record event;

	r->gate.is_shut = false;
	array_for_each(stream, &r->polled.source.streams) {
		while (succeeds((*stream)->ops->read(*stream, page, size, flush, &got)) && got) {
			struct page_cursor events = page_open(page, size, r->metadata.abi);

			while (page_next(&events, &event))
				check_event(r, *stream, &event);
			REQUIRE(!events.damaged);
		}
	}
	r->gate.is_shut = true;
}

/* Whatever is in a name, it makes one line of the file's metadata, which a reader finds. */
static void check_names(struct recorder *r)
{
	struct kernel_strings *strings;
	bool changed = false;
	size_t count = 0;

	REQUIRE(succeeds(string_table_publish(&r->string_table, &r->metadata, &changed)));
	REQUIRE(succeeds(
		task_names_publish(&r->task_names, NAMES_FOR_FINISH, &r->metadata, &changed)));
	for (size_t i = 0; i < r->metadata.cmdlines.len; i++)
		count += r->metadata.cmdlines.data[i] == '\n';
	REQUIRE(count == r->task_names.table.tasks.count);
	REQUIRE(succeeds(kernel_strings_parse(&r->metadata.soft_strings, &strings)));
	kernel_strings_list(strings, &count);
	REQUIRE(count == r->string_table.texts.count);
	REQUIRE(!r->highest_string || kernel_strings_find(strings, r->highest_string));
	kernel_strings_free(strings);
}

static void take_step(struct cursor *c, struct producer *producer, struct recorder *r)
{
	enum step step = cursor_uint(c, 1, "a step") % STEP_COUNT;
	struct ring *ring = (void *)((char *)producer->header +
				     ring_offset(cursor_uint(c, 1, "a step") % RINGS));
	uint32_t number = cursor_u32(c, "a step");

	switch (step) {
	case PUT:
		producer->last_count = MIN(number, cursor_left(c) / sizeof(struct unit));
		producer->last_units =
			cursor_take(c, producer->last_count * sizeof(struct unit), "units");
		put_again(producer, ring, 1);
		break;
	case REPEAT:
		put_again(producer, ring, number);
		break;
	case MOVE_HEAD:
		ring->head += number > RING_UNITS || spend(producer, number) ? number : 0;
		break;
	case SET_LOST:
		ring->lost = number;
		break;
	case SET_RINGS:
		producer->header->ring_count = number;
		break;
	case RUN_OUT:
		producer->header->ringless = number;
		break;
	case LOOK:
		succeeds(application_look(&r->app, &r->rings_left));
		r->reading.timebase.latest.ns += number;
		r->reading.timebase.latest.ticks += number;
		break;
	case PASS_ON:
		pass_on(r);
		break;
	case READ_PAGES:
		read_pages(r, number & 1);
		break;
	default:
		application_close(&r->app, &r->rings_left);
		attach(r, producer);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size, false);
	unsigned int choices = cursor_uint(&c, 1, "the choices");
	struct producer producer;
	struct recorder r;

	producer_open(&producer, choices);
	recorder_open(&r, choices);
	attach(&r, &producer);
	while (cursor_left(&c))
		take_step(&c, &producer, &r);
	succeeds(application_look(&r.app, &r.rings_left));
	pass_on(&r);
	read_pages(&r, true);
	check_names(&r);

	application_close(&r.app, &r.rings_left);
	REQUIRE(r.rings_left == RINGS + 1);
	polled_source_close(&r.polled);
	string_table_release(&r.string_table);
	task_names_release(&r.task_names);
	metadata_release(&r.metadata);
	free(r.last_ts);
	munmap(producer.header, ring_offset(RINGS));
	close(producer.fd);
	return 0;
}
