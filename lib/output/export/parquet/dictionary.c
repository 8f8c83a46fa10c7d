// SPDX-License-Identifier: MIT
/* Nearly every value of an export passes through here, so the hash table is one of its own. */
#include "output/export/parquet/dictionary.h"

#include "base/bytes.h"

/* With more, a dictionary saves few bytes and costs much time. */
#define MOST_DISTINCT 8192
#define SLOTS_PER_KEY 4
/* A file could choose values that collide. Then they get no dictionary, and cost little time. */
#define COLLISIONS_PER_VALUE 4

/* A number is in the first word. Of a text these are the first bytes, padded with zeroes. */
struct key {
	uint64_t words[2];
};

#define KEY_SIZE sizeof(struct key)

static always_inline struct key text_key(const char *text, size_t len)
{
	/* From the place KEY_SIZE - len on, this is a mask for len bytes. */
	static const uint64_t masks[4] = { UINT64_MAX, UINT64_MAX };
	const char *mask = (const char *)masks + KEY_SIZE - MIN(len, KEY_SIZE);

	return (struct key){ { load_u64(text, false) & load_u64(mask, false),
			       load_u64(text + 8, false) & load_u64(mask + 8, false) } };
}

static never_inline uint64_t hash_rest(const char *text, size_t len)
{
	uint64_t hash = load_u64(text + len - sizeof(hash), false);

	for (size_t at = KEY_SIZE; at + sizeof(hash) < len; at += sizeof(hash))
		hash = (hash ^ hash >> 32) * GOLDEN_RATIO + load_u64(text + at, false);
	return hash * GOLDEN_RATIO;
}

static never_inline bool is_text_at(const struct vector *vector, uint32_t index, const char *text,
				    size_t len)
{
	size_t its_len;
	const char *its = vector_text(vector, index, &its_len);

	return len == its_len && !memcmp(text, its, len);
}

static always_inline void add_distinct(struct vector *distinct, const struct vector *vector,
				       enum column_type type, uint32_t index)
{
	size_t len = type == COLUMN_INT32 ? sizeof(int32_t) : sizeof(int64_t);
	const char *bytes = type == COLUMN_TEXT ? vector_text(vector, index, &len)
						: vector->values.data + index * len;

	buf_append(&distinct->values, bytes, len);
	if (type == COLUMN_TEXT)
		buf_append(&distinct->text_offsets, &(int32_t){ (int32_t)distinct->values.len },
			   sizeof(int32_t));
	distinct->value_count++;
}

static bool has_failed(const struct vector *vector)
{
	return vector->values.failed || vector->text_offsets.failed;
}

/* A slot holds 1 + an index, or 0. Texts have no NUL, so a key tells apart all the shorter ones. */
static always_inline bool index_values(struct dictionary *dictionary, const struct vector *source,
				       enum column_type type, uint32_t most, unsigned int slot_bits)
{
	const struct vector vector = *source;
	struct vector *distinct = &dictionary->distinct;
	uint16_t *slots = (uint16_t *)dictionary->slots.data;
	uint16_t *indices = (uint16_t *)dictionary->indices.data;
	struct key *keys = (struct key *)dictionary->keys.data;
	uint64_t collisions_left = (uint64_t)vector.value_count * COLLISIONS_PER_VALUE;

	for (uint32_t i = 0; i < vector.value_count; i++) {
		size_t len = 0;
		const char *text = type == COLUMN_TEXT ? vector_text(&vector, i, &len) : NULL;
		struct key key = type == COLUMN_TEXT
					 ? text_key(text, len)
					 : (struct key){ { vector_integer(&vector, type, i) } };
		uint64_t hash = key.words[0] + bswap_64(key.words[1] * GOLDEN_RATIO) +
				(unlikely(len > KEY_SIZE) ? hash_rest(text, len) : 0);
		size_t at = hash * GOLDEN_RATIO >> (64 - slot_bits), slot;

		while (likely(slot = slots[at])) {
			if (likely(keys[slot].words[0] == key.words[0] &&
				   (type != COLUMN_TEXT || keys[slot].words[1] == key.words[1]) &&
				   (len < KEY_SIZE || is_text_at(distinct, slot - 1, text, len))))
				break;
			if (!collisions_left--)
				return false;
			at = (at + 1) & (((size_t)1 << slot_bits) - 1);
		}
		if (unlikely(!slot)) {
			add_distinct(distinct, source, type, i);
			if (distinct->value_count > most || has_failed(distinct))
				return false;
			slots[at] = slot = distinct->value_count;
			keys[slot] = key;
		}
		indices[i] = slot - 1;
	}
	return true;
}

/* Many columns are so, such as instance. Of texts, this finds only the empty ones. */
static bool is_constant(const struct vector *vector, enum column_type type)
{
	size_t width = type == COLUMN_INT32 ? sizeof(int32_t) : sizeof(int64_t);

	if (type == COLUMN_TEXT)
		return !vector->values.len;
	return !memcmp(vector->values.data, vector->values.data + width,
		       (vector->value_count - 1) * width);
}

struct error *dictionary_build(struct dictionary *dictionary, struct vector *vector,
			       enum column_type type, bool *is_useful)
{
	struct vector *distinct = &dictionary->distinct;
	uint32_t most = MIN(howmany(vector->value_count, 2), MOST_DISTINCT);
	unsigned int slot_bits = 32 - __builtin_clz(most * SLOTS_PER_KEY - 1);

	vector_clear(distinct);
	buf_fill(&distinct->text_offsets, 0, sizeof(int32_t));
	dictionary->slots.len = 0;
	/* A key is read whole, even from the last text. */
	if (!buf_reserve(&vector->values, KEY_SIZE) || !buf_reserve(&distinct->values, 1) ||
	    !buf_reserve(&dictionary->keys, (most + 1) * KEY_SIZE) ||
	    !buf_reserve(&dictionary->indices, vector->value_count * sizeof(uint16_t)))
		return error_nomem();
	*is_useful = is_constant(vector, type);
	if (*is_useful) {
		add_distinct(distinct, vector, type, 0);
		return has_failed(distinct) ? error_nomem() : NULL;
	}
	buf_fill(&dictionary->slots, 0, sizeof(uint16_t) << slot_bits);
	TRY(buf_check(&dictionary->slots));
	if (type == COLUMN_TEXT)
		*is_useful = index_values(dictionary, vector, COLUMN_TEXT, most, slot_bits);
	else if (type == COLUMN_INT32)
		*is_useful = index_values(dictionary, vector, COLUMN_INT32, most, slot_bits);
	else
		*is_useful = index_values(dictionary, vector, COLUMN_INT64, most, slot_bits);
	return has_failed(distinct) ? error_nomem() : NULL;
}

void dictionary_release(struct dictionary *dictionary)
{
	vector_release(&dictionary->distinct);
	buf_release(&dictionary->indices);
	buf_release(&dictionary->slots);
	buf_release(&dictionary->keys);
}
