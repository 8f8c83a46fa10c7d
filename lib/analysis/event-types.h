/* SPDX-License-Identifier: MIT */
/*
 * What an event means. One table gives each well-known event a role, and finds the fields of that
 * role in the file's format, so that no consumer looks events or fields up by name.
 */
#pragma once

#include "event/task-states.h"
#include "event/tasks.h"

/* Beside each role is the prefix of its fields, which are listed below. */
enum event_role {
	ROLE_NONE,
	ROLE_SWITCH,	   /* SWITCH_ */
	ROLE_OWN_SWITCH,   /* OWN_SWITCH_STATE: one side of a switch, of the event's own task */
	ROLE_WAKING,	   /* WAKEUP_ */
	ROLE_WAKEUP,	   /* WAKEUP_ */
	ROLE_WAKEUP_NEW,   /* WAKEUP_ */
	ROLE_MIGRATE,	   /* TASK_PID, TASK_FROM_CPU, TASK_TO_CPU */
	ROLE_PRIORITY,	   /* TASK_PID, TASK_PRIO: it inherits a priority, or gives it back */
	ROLE_SIGNAL,	   /* TASK_PID, TASK_SIGNAL: it is sent one */
	ROLE_FORK,	   /* TASK_PID, the child's */
	ROLE_NEW_TASK,	   /* TASK_PID, TASK_CLONE_FLAGS */
	ROLE_EXEC,	   /* TASK_PID, TASK_FILENAME, TASK_OLD_PID */
	ROLE_IRQ_ENTRY,	   /* IRQ_NUMBER, IRQ_NAME */
	ROLE_IRQ_EXIT,	   /* IRQ_NUMBER, IRQ_RESULT */
	ROLE_VECTOR_ENTRY, /* an interrupt of the architecture's own, such as an IPI */
	ROLE_VECTOR_EXIT,
	ROLE_SOFTIRQ_ENTRY,	  /* IRQ_NUMBER */
	ROLE_SOFTIRQ_EXIT,	  /* IRQ_NUMBER */
	ROLE_SYSCALL_ENTRY,	  /* SYSCALL_NUMBER, SYSCALL_ARGUMENTS */
	ROLE_NAMED_SYSCALL_ENTRY, /* SYSCALL_NUMBER */
	ROLE_SYSCALL_EXIT,	  /* SYSCALL_ */
	ROLE_BLOCK_ISSUE,	  /* BLOCK_ */
	ROLE_BLOCK_REQUEUE,	  /* BLOCK_ */
	ROLE_BLOCK_COMPLETE,	  /* BLOCK_ */
	ROLE_CPU_FREQUENCY,	  /* POWER_ */
	ROLE_CPU_IDLE,		  /* POWER_ */
	ROLE_TIMERLAT,		  /* TIMERLAT_ */
	ROLE_TIMER_START,	  /* TIMER_ID, TIMER_TIME: an hrtimer is set to expire then */
	ROLE_TIMER_ENTRY,	  /* TIMER_ID, TIMER_TIME: it fires, at that time */
	ROLE_TIMER_EXIT,
	ROLE_IRQ_NOISE, /* NOISE_, here and in the next five: osnoise tells of it at its end */
	ROLE_NMI_NOISE,
	ROLE_SOFTIRQ_NOISE,
	ROLE_THREAD_NOISE,
	ROLE_NOISE_SAMPLE, /* a time in which osnoise's thread did not run */
	ROLE_NOISE_PERIOD, /* the longest such time in a period of osnoise or hwlat */
	ROLE_BEGIN,	   /* MARK_, from here to ROLE_MARKER; see marks.h */
	ROLE_END,
	ROLE_INSTANT,
	ROLE_COUNTER,
	ROLE_THREAD_END, /* the thread's process has ended, with calls or spans open */
	ROLE_DISPLACED,	 /* the thread has lost its Python hook */
	ROLE_TASK,    /* the thread's next Python call is the outermost of a task or a greenlet */
	ROLE_SUSPEND, /* its innermost Python call leaves the stack */
	ROLE_RESUME,
	ROLE_MARKER,   /* NOTE_TEXT: a line written to trace_marker */
	ROLE_TRIGGER,  /* NOTE_TEXT: what made a flight recorder save the file */
	ROLE_NOTE,     /* NOTE_TEXT: any other remark of the recorder's */
	ROLE_FUNCTION, /* FUNCTION_: the function tracer's */
	ROLE_ALLOC,    /* SLAB_ */
	ROLE_FREE,     /* SLAB_POINTER */
	ROLE_KERNEL_STACK,
	ROLE_USER_STACK,
	ROLE_SAMPLE, /* SAMPLE_ */
	ROLE_LOSS,   /* LOSS_COUNT: tells of a loss where a page could not */
	ROLE_COUNT
};

_Static_assert(ROLE_COUNT <= 64, "a set of roles is one uint64_t");

#define ROLE_BIT(role) (UINT64_C(1) << (role))
#define ROLE_MAX_FIELDS 8

/* clang-format off */
enum { SWITCH_PREV_COMM, SWITCH_PREV_PID, SWITCH_PREV_PRIO, SWITCH_PREV_STATE,
       SWITCH_NEXT_COMM, SWITCH_NEXT_PID, SWITCH_NEXT_PRIO };
enum { OWN_SWITCH_STATE }; /* enum task_switch_state */
enum { WAKEUP_COMM, WAKEUP_PID, WAKEUP_PRIO, WAKEUP_SUCCESS, WAKEUP_TARGET_CPU };
enum { TASK_PID, TASK_CLONE_FLAGS = 1, TASK_FILENAME = 1, TASK_FROM_CPU = 1, TASK_TO_CPU,
       TASK_PRIO = 1, TASK_SIGNAL = 1 };
enum { TASK_OLD_PID = 2 };
enum { IRQ_NUMBER, IRQ_NAME = 1, IRQ_RESULT = 1 };
enum { SYSCALL_NUMBER, SYSCALL_RESULT, SYSCALL_ARGUMENTS = 1 };
enum { BLOCK_DEVICE, BLOCK_SECTOR, BLOCK_SECTOR_COUNT, BLOCK_RWBS, BLOCK_ERROR };
enum { POWER_STATE, POWER_CPU };
enum { TIMERLAT_CONTEXT, TIMERLAT_LATENCY };
enum { TIMER_ID, TIMER_TIME, TIMER_FUNCTION };
enum { NOISE_NUMBER = IRQ_NUMBER, NOISE_NAME = IRQ_NAME, NOISE_DURATION, NOISE_START,
       NOISE_OUTER_DURATION };
enum { MARK_NAME, MARK_MODULE, MARK_FILE, MARK_LINE, MARK_UNIT, MARK_NAME_FIELDS,
       MARK_DEPTH = MARK_NAME_FIELDS, MARK_CALL_TIME, MARK_RETURN_TIME, /* function_graph's */
       MARK_TOKEN = MARK_NAME_FIELDS, MARK_ARGS, MARK_PROCESS,		/* a span's, or a key */
       MARK_VALUE = MARK_NAME_FIELDS, MARK_DELTA };			/* a counter's */
enum { NOTE_TEXT };
enum { FUNCTION_ADDRESS, FUNCTION_CALLER };
enum { SLAB_POINTER, SLAB_CALL_SITE, SLAB_REQUESTED, SLAB_ALLOCATED };
enum { SAMPLE_USER, SAMPLE_KERNEL, SAMPLE_PERIOD };
enum { LOSS_COUNT };
/* clang-format on */

/* What made a begin, an end, an instant or a counter. */
enum mark_origin {
	ORIGIN_GRAPH, /* function_graph */
	ORIGIN_ANNOTATION,
	ORIGIN_PYTHON,
	ORIGIN_MARKER, /* trace_marker */
	ORIGIN_PROBE,  /* an entry probe and a return probe on one function */
	ORIGIN_SYSTEM, /* --sys */
	ORIGIN_PERF,
	ORIGIN_PERF_SWITCH, /* --counter-on-switch: the delta is of the task that left the CPU */
	ORIGIN_SCRIPTLET,
	ORIGIN_COUNT
};

/* The events of one id in one file. It never moves or changes, and any thread may read it. */
struct event_type {
	enum event_role role;
	uint32_t index; /* dense over all the files of a scan, for a consumer's own table */
	uint32_t named_count;
	bool swap;
	const struct event_format *format;	    /* NULL if the file has none */
	struct event_field fields[ROLE_MAX_FIELDS]; /* the role's; see field_is_present() */
	/*
	 * Where each of those ends, under its shape; UINT32_MAX under the other shapes. Nearly
	 * every field has one of these, and is then read after one comparison with the event's
	 * size.
	 */
	struct field_ends {
		uint32_t native_32, native_64, comm;
	} ends[ROLE_MAX_FIELDS];

	uint32_t id;
	uint32_t trace_index;
	enum mark_origin origin;   /* from ROLE_BEGIN to ROLE_MARKER */
	struct task_states states; /* of ROLE_SWITCH */
	/* The fields in which the event names tasks, as in trace-cmd's report. */
	struct named_task {
		uint8_t pid, name;
	} named[2];
};

/*
 * Fills in what follows from @type's format; the rest is the caller's. An event that lacks a field
 * of its role, or has it in another type, gets ROLE_NONE.
 */
void event_type_classify(struct event_type *type);

/* For the functions below. */
int64_t type_read_field(const struct event_type *type, int field, const struct record *record);

/* A field of @type's role, cut to 32 bits: a pid, a priority or a CPU. An absent one is 0. */
static always_inline int32_t type_int(const struct event_type *type, int field,
				      const struct record *record)
{
	uint32_t end = type->ends[field].native_32;

	if (likely(end <= record->size))
		return (int32_t)load_u32(record->data + end - sizeof(uint32_t), false);
	return (int32_t)type_read_field(type, field, record);
}

/* The same in full, and sign-extended if the field is signed. */
static always_inline int64_t type_number(const struct event_type *type, int field,
					 const struct record *record)
{
	const struct field_ends *ends = &type->ends[field];

	if (ends->native_64 <= record->size)
		return (int64_t)load_u64(record->data + ends->native_64 - sizeof(uint64_t), false);
	if (likely(ends->native_32 <= record->size)) {
		uint32_t bits = load_u32(record->data + ends->native_32 - sizeof(uint32_t), false);

		return type->fields[field].is_signed ? (int32_t)bits : (int64_t)bits;
	}
	return type_read_field(type, field, record);
}
