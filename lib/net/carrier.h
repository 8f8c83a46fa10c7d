/* The remote sink, and what it sends pages through: one kind of carrier for each protocol. */
#pragma once

#include "session/sink.h"

struct carrier;

/* The session's thread makes all calls but send(). */
struct carrier_ops {
	/*
	 * Whole pages of the stream, with the rules of a take(). Until hurry(), it waits while the
	 * peer is behind, so that the source loses events and counts them.
	 */
	struct error *(*send)(struct carrier *carrier, const struct take *take,
			      const struct stream *stream, const void *pages);
	/* Optional. The metadata has changed. */
	struct error *(*describe)(struct carrier *carrier);
	/* Often. Once the peer has failed, so does every call of it. */
	struct error *(*check)(struct carrier *carrier);
	void (*hurry)(struct carrier *carrier);
	/* Optional. After the last send(); it does not wait. */
	struct error *(*end)(struct carrier *carrier);
	/* Waits until all has arrived, even after an interrupt. */
	struct error *(*deliver)(struct carrier *carrier);
	void (*destroy)(struct carrier *carrier);
};

struct carrier {
	const struct carrier_ops *ops;
	_Atomic uint64_t size;	  /* of what was sent and then, if the peer tells it, of the file */
	_Atomic uint64_t dropped; /* to a cap */
	atomic_bool was_slow;	  /* a send() had to wait */
	char *path;		  /* of the file, if the peer tells it */
};

/* A way to a peer. Which protocol that speaks is known only once the metadata is ready. */
struct route {
	/* Sets the carrier, and sends the metadata. */
	struct error *(*connect)(struct route *route, const struct sink_context *context);
	struct carrier *carrier; /* its owner's, who destroys it after the session */
	const char *peer;	 /* for messages */
	pid_t tid;		 /* a thread that works for it, or 0 */
};

/* @route is borrowed. */
must_check struct error *remote_sink_create(struct route *route, struct sink **out);
