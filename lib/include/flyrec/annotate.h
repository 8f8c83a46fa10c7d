/* SPDX-License-Identifier: MIT */
/*
 * Puts an application's own events on flyrec's timeline. With no recorder, a call does nothing.
 * After a thread's first call, none blocks, takes a lock or makes a system call. All keep errno,
 * and none keeps its argument. Link with -lflyrec-annotate. See libflyrec-annotate(3).
 */
#ifndef FLYREC_ANNOTATE_H
#define FLYREC_ANNOTATE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum flyrec_span_type {
	FLYREC_SPAN_TEXT = 1,
	FLYREC_SPAN_INT,
	FLYREC_SPAN_REAL,
	FLYREC_SPAN_BOOL
};

/* Make one with the next four. */
struct flyrec_span_value {
	const char *key;
	int type; /* an enum flyrec_span_type */
	union {
		int64_t integer;
		double real;
		const char *text;
	} as;
};

static inline struct flyrec_span_value flyrec_text_value(const char *key, const char *value)
{
	struct flyrec_span_value made = { key, FLYREC_SPAN_TEXT, { 0 } };

	made.as.text = value;
	return made;
}

static inline struct flyrec_span_value flyrec_int_value(const char *key, int64_t value)
{
	struct flyrec_span_value made = { key, FLYREC_SPAN_INT, { 0 } };

	made.as.integer = value;
	return made;
}

static inline struct flyrec_span_value flyrec_real_value(const char *key, double value)
{
	struct flyrec_span_value made = { key, FLYREC_SPAN_REAL, { 0 } };

	made.as.real = value;
	return made;
}

static inline struct flyrec_span_value flyrec_bool_value(const char *key, int value)
{
	struct flyrec_span_value made = { key, FLYREC_SPAN_BOOL, { 0 } };

	made.as.integer = value;
	return made;
}

void flyrec_span_begin(const char *name);
void flyrec_span_begin_with(const char *name, const struct flyrec_span_value *values, size_t count);
void flyrec_span_end(const char *name);
/* These spans may overlap, and end on any thread. The name and the id pair them in a process. */
void flyrec_async_begin(const char *name, uint64_t id);
void flyrec_async_begin_with(const char *name, uint64_t id, const struct flyrec_span_value *values,
			     size_t count);
void flyrec_async_end(const char *name, uint64_t id);
void flyrec_mark(const char *name);
void flyrec_counter(const char *name, int64_t value);
void flyrec_counter_real(const char *name, double value);
/* Of the calling thread, in this recording and in later ones. */
void flyrec_thread_name(const char *name);

/* The rest only saves the cost of a call while there is no recorder. */
extern __thread const volatile uint32_t *flyrec_annotate_switch
	__attribute__((tls_model("initial-exec")));

#define FLYREC_IF_RECORDED(function, parameters, arguments)       \
	static inline void function##_if_recorded parameters      \
	{                                                         \
		if (__builtin_expect(*flyrec_annotate_switch, 0)) \
			function arguments;                       \
	}

FLYREC_IF_RECORDED(flyrec_span_begin, (const char *name), (name))
FLYREC_IF_RECORDED(flyrec_span_end, (const char *name), (name))
FLYREC_IF_RECORDED(flyrec_span_begin_with,
		   (const char *name, const struct flyrec_span_value *values, size_t count),
		   (name, values, count))
FLYREC_IF_RECORDED(flyrec_async_begin, (const char *name, uint64_t id), (name, id))
FLYREC_IF_RECORDED(flyrec_async_begin_with,
		   (const char *name, uint64_t id, const struct flyrec_span_value *values,
		    size_t count),
		   (name, id, values, count))
FLYREC_IF_RECORDED(flyrec_async_end, (const char *name, uint64_t id), (name, id))
FLYREC_IF_RECORDED(flyrec_mark, (const char *name), (name))
FLYREC_IF_RECORDED(flyrec_counter, (const char *name, int64_t value), (name, value))
FLYREC_IF_RECORDED(flyrec_counter_real, (const char *name, double value), (name, value))
#undef FLYREC_IF_RECORDED

#define flyrec_span_begin(...) flyrec_span_begin_if_recorded(__VA_ARGS__)
#define flyrec_span_end(...) flyrec_span_end_if_recorded(__VA_ARGS__)
#define flyrec_span_begin_with(...) flyrec_span_begin_with_if_recorded(__VA_ARGS__)
#define flyrec_async_begin(...) flyrec_async_begin_if_recorded(__VA_ARGS__)
#define flyrec_async_begin_with(...) flyrec_async_begin_with_if_recorded(__VA_ARGS__)
#define flyrec_async_end(...) flyrec_async_end_if_recorded(__VA_ARGS__)
#define flyrec_mark(...) flyrec_mark_if_recorded(__VA_ARGS__)
#define flyrec_counter(...) flyrec_counter_if_recorded(__VA_ARGS__)
#define flyrec_counter_real(...) flyrec_counter_real_if_recorded(__VA_ARGS__)

#ifdef __cplusplus
}

namespace flyrec
{
/* A span that lasts as long as this object, as its name must. */
class span
{
      public:
	explicit span(const char *name) : name_(name)
	{
		flyrec_span_begin(name_);
	}
	template <size_t count>
	span(const char *name, const flyrec_span_value (&values)[count]) : name_(name)
	{
		flyrec_span_begin_with(name_, values, count);
	}
	~span()
	{
		flyrec_span_end(name_);
	}
	span(const span &) = delete;
	span &operator=(const span &) = delete;

      private:
	const char *name_;
};
} // namespace flyrec
#endif

#endif
