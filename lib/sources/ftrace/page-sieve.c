#include "sources/ftrace/page-sieve.h"

#define DELTA_MASK ((UINT32_C(1) << ENTRY_DELTA_BITS) - 1)
#define EXTEND_SIZE 8

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
	store_u32(at, word, false);
	return at + sizeof(word);
}

static uint8_t *put_header(uint8_t *at, uint32_t type, uint32_t delta)
{
	return put_word(at,
			HOST_IS_BIG_ENDIAN ? type << ENTRY_DELTA_BITS | delta : delta << 5 | type);
}

static void put_long(uint8_t *at, uint64_t value, struct trace_abi abi)
{
	if (abi.long_size == sizeof(uint64_t))
		store_u64(at, value, false);
	else
		store_u32(at, value, false);
}

/* NULL if it does not fit before @end. */
static uint8_t *put_event(uint8_t *at, const uint8_t *end, const struct record *record,
			  uint64_t delta)
{
	bool is_long = !record->size || record->size > ENTRY_LONGEST_SHORT_DATA * 4;
	size_t size = (delta > DELTA_MASK ? EXTEND_SIZE : 0) + (is_long ? 8 : 4) + record->size;

	if (size > (size_t)(end - at))
		return NULL;
	if (delta > DELTA_MASK) {
		at = put_header(at, ENTRY_TIME_EXTEND, delta & DELTA_MASK);
		at = put_word(at, delta >> ENTRY_DELTA_BITS);
		delta = 0;
	}
	at = put_header(at, is_long ? 0 : record->size / 4, delta);
	if (is_long)
		at = put_word(at, record->size + 4);
	return mempcpy(at, record->data, record->size);
}

void page_mark_loss(void *page, size_t size, struct trace_abi abi, int64_t lost)
{
	struct page_cursor c = page_open(page, size, abi);
	uint8_t *events = (uint8_t *)page + page_header_size(abi);
	size_t len = c.end - c.at;
	uint64_t commit = len | (lost ? PAGE_LOSS : 0);

	if (lost > 0 && size - page_header_size(abi) - len >= abi.long_size) {
		put_long(events + len, lost, abi);
		commit |= PAGE_LOSS_COUNTED;
	}
	put_long(events - abi.long_size, commit, abi);
}

bool page_sieve(const void *page, void *out, size_t size, struct trace_abi abi, keeps_event keeps,
		void *context, uint64_t *dropped)
{
	struct page_cursor c = page_open(page, size, abi);
	uint8_t *const events = (uint8_t *)out + page_header_size(abi);
	uint8_t *const end = (uint8_t *)out + size;
	uint8_t *at = events;
	uint64_t ts = c.ts, count = 0;
	struct record record;

	store_u64(out, ts, false);
	while (at && page_next(&c, &record)) {
		if (!keeps(context, &record)) {
			count++;
			continue;
		}
		if (at == events)
			store_u64(out, ts = record.ts, false);
		at = put_event(at, end, &record, record.ts > ts ? record.ts - ts : 0);
		ts = MAX(ts, record.ts);
	}
	/* A dropped event always leaves room for a time extend, so this page is not the kernel's.
	 */
	if (!at || c.damaged) {
		memcpy(out, page, size);
		return true;
	}

	memset(at, 0, end - at);
	put_long(events - abi.long_size, at - events, abi);
	page_mark_loss(out, size, abi, c.lost);
	*dropped += count;
	return at > events || c.lost;
}
