/* The maps that a scriptlet marks as counters or histograms. */
#ifdef HAVE_LIBBPF

#include <stdio.h>

#include "base/clock.h"
#include "sources/bpf/internal.h"

#define NUMBER_AT(index) (OWN_HEADER_SIZE + (index) * sizeof(uint64_t))
#define MOST_NUMBERS 3
#define BAR_WIDTH 40

static struct error *describe(struct outlet *outlet)
{
	struct metadata *metadata = outlet->context.metadata;
	const struct own_field counter[] = {
		{ "s64", "value", NUMBER_AT(0), sizeof(int64_t), true },
		{ OWN_STRING, "name", NUMBER_AT(1), metadata->abi.long_size },
		{ 0 },
	};
	const struct own_field bucket[] = {
		{ "u64", "low", NUMBER_AT(0), sizeof(uint64_t) },
		{ "u64", "high", NUMBER_AT(1), sizeof(uint64_t) },
		{ "u64", "count", NUMBER_AT(2), sizeof(uint64_t) },
		{ OWN_STRING, "name", NUMBER_AT(3), metadata->abi.long_size },
		{ 0 },
	};
	const struct own_format formats[] = {
		{ "flyrec", "bpf_counter", counter, "\"%s=%lld\", REC->name, REC->value" },
		{ "flyrec", "bpf_histogram", bucket,
		  "\"%s low=%llu high=%llu count=%llu\", REC->name, REC->low, REC->high, REC->count" },
	};

	TRY(own_format_add(metadata, &formats[0], &outlet->counter_id));
	return own_format_add(metadata, &formats[1], &outlet->bucket_id);
}

static bool has_values_of(const struct scriptlet *scriptlet, const struct bpf_map *map,
			  const char *type)
{
	int id = btf__find_by_name_kind(bpf_object__btf(scriptlet->object), type, BTF_KIND_STRUCT);

	return id > 0 && bpf_map__btf_value_type_id(map) == (uint32_t)id;
}

static bool is_array_of(const struct bpf_map *map, uint32_t count)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && bpf_map__max_entries(map) == count;
}

static bool is_keyed(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_HASH && bpf_map__key_size(map) == sizeof(int64_t);
}

struct error *maps_find(struct scriptlet *scriptlet)
{
	struct bpf_map *map;

	if (!scriptlet->control)
		return NULL;
	bpf_object__for_each_map(map, scriptlet->object)
	{
		bool is_histogram = has_values_of(scriptlet, map, "flyrec_bucket");

		if (!is_histogram && !has_values_of(scriptlet, map, "flyrec_counter"))
			continue;
		if (is_histogram ? !is_array_of(map, FLYREC_BUCKETS)
				 : !is_array_of(map, 1) && !is_keyed(map))
			return error_new(ERR_USAGE,
					 "%s: declare %s with FLYREC_COUNTER, FLYREC_COUNTERS or "
					 "FLYREC_HISTOGRAM",
					 scriptlet->path, bpf_map__name(map));

		struct marked_map *marked = array_push(&scriptlet->marked);

		if (!marked)
			return error_nomem();
		*marked = (struct marked_map){ map, is_histogram };
		if (!scriptlet->outlet->counter_id)
			TRY(describe(scriptlet->outlet));
	}
	return NULL;
}

/*
 * Readings have a stream of their own, after the CPUs'. On a CPU's, they would move up the times
 * of events that are still in the kernel.
 */
static struct error *add_reading(struct outlet *outlet, uint16_t id, const char *name,
				 const uint64_t *numbers, size_t count)
{
	struct trace_abi abi = outlet->context.metadata->abi;
	char event[NUMBER_AT(MOST_NUMBERS + 1)];
	uint64_t address;

	TRY(glossary_string(outlet->context.glossary, name, &address));
	own_event_begin(event, id, outlet->tid);
	memcpy(event + NUMBER_AT(0), numbers, count * sizeof(*numbers));
	own_event_put_string(event + NUMBER_AT(count), address, abi);
	own_buffer_add(outlet->readings, 0, clock_read_ns(outlet->context.shared->clock->id), event,
		       NUMBER_AT(count) + abi.long_size);
	return NULL;
}

static struct error *read_at_index(const struct bpf_map *map, uint32_t index, uint64_t *value)
{
	if (bpf_map__lookup_elem(map, &index, sizeof(index), value, sizeof(*value), 0))
		return error_os(errno, "cannot read the map %s", bpf_map__name(map));
	return NULL;
}

static struct error *read_key(struct scriptlet *scriptlet, struct marked_map *marked, int64_t key,
			      bool is_last)
{
	uint64_t value, *last = map_get(&marked->last_values, key);
	char name[256];

	/* The scriptlet may have deleted it. */
	if (bpf_map__lookup_elem(marked->map, &key, sizeof(key), &value, sizeof(value), 0))
		return errno == ENOENT ? NULL : error_os(errno, "cannot read a counter");
	if (last && *last == value && !is_last)
		return NULL;
	if (!last) {
		last = arena_alloc(&scriptlet->arena, sizeof(*last));
		TRY(last ? map_put(&marked->last_values, key, last) : error_nomem());
	}
	*last = value;
	snprintf(name, sizeof(name), "%.200s.%" PRId64, bpf_map__name(marked->map), key);
	return add_reading(scriptlet->outlet, scriptlet->outlet->counter_id, name, &value, 1);
}

static struct error *read_keys(struct scriptlet *scriptlet, struct marked_map *marked, bool is_last)
{
	int64_t key;

	/* After a deleted key the kernel starts over, so the walk needs a bound. */
	for (uint32_t i = 0; i < bpf_map__max_entries(marked->map); i++) {
		if (bpf_map__get_next_key(marked->map, i ? &key : NULL, &key, sizeof(key)))
			return errno == ENOENT ? NULL : error_os(errno, "cannot list counters");
		TRY(read_key(scriptlet, marked, key, is_last));
	}
	return NULL;
}

struct error *maps_read_counters(struct scriptlet *scriptlet, bool is_last)
{
	uint64_t value;

	array_for_each(marked, &scriptlet->marked) {
		if (is_keyed(marked->map)) {
			TRY(read_keys(scriptlet, marked, is_last));
		} else if (!marked->is_histogram) {
			TRY(read_at_index(marked->map, 0, &value));
			TRY(add_reading(scriptlet->outlet, scriptlet->outlet->counter_id,
					bpf_map__name(marked->map), &value, 1));
		}
	}
	return NULL;
}

static struct error *store_histogram(struct outlet *outlet, const struct bpf_map *map,
				     struct buf *summary)
{
	uint64_t counts[FLYREC_BUCKETS], total = 0, most = 0, shown = 0;

	for (uint32_t i = 0; i < FLYREC_BUCKETS; i++) {
		TRY(read_at_index(map, i, &counts[i]));
		total += counts[i];
		most = MAX(most, counts[i]);
	}
	buf_printf(summary, "%s: %" PRIu64 " values\n", bpf_map__name(map), total);
	for (uint32_t i = 0; i < FLYREC_BUCKETS && shown < total; i++) {
		uint64_t low = i ? UINT64_C(1) << (i - 1) : 0, high = i ? low + (low - 1) : 0;
		size_t bar = (size_t)((double)counts[i] / (double)most * BAR_WIDTH);

		shown += counts[i];
		if (!shown)
			continue;
		buf_printf(summary, "%12" PRIu64 " .. %-12" PRIu64 " %10" PRIu64 " |", low, high,
			   counts[i]);
		buf_fill(summary, '#', bar);
		buf_putc(summary, '\n');
		if (counts[i])
			TRY(add_reading(outlet, outlet->bucket_id, bpf_map__name(map),
					(uint64_t[]){ low, high, counts[i] }, MOST_NUMBERS));
	}
	return buf_check(summary);
}

struct error *maps_store_histograms(struct scriptlet *scriptlet, struct buf *summary)
{
	array_for_each(marked, &scriptlet->marked)
		if (marked->is_histogram)
			TRY(store_histogram(scriptlet->outlet, marked->map, summary));
	return NULL;
}

#endif
