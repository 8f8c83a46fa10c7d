/* SPDX-License-Identifier: MIT */
/*
 * Events chosen by two regular expressions, one for the system and one for the event, or by one
 * that may match either. Case does not matter.
 */
#pragma once

#include "base/expression.h"
#include "event/event-format.h"

enum pattern_style {
	MATCH_PART,	   /* extended, for any part of a name: --event */
	MATCH_WHOLE,	   /* extended, for a whole name: -r and -n */
	MATCH_WHOLE_BASIC, /* basic unless plainly extended, for a whole name: -F */
};

struct event_pattern {
	enum pattern_style style;
	bool has_system;
	regex_t system;
	regex_t event;
};

/* With a NULL @system, @event may match either name. On success, release it. */
must_check struct error *event_pattern_init(struct event_pattern *pattern, const char *system,
					    const char *event, enum pattern_style style);
/* The same, from SYSTEM:EVENT, SYSTEM/EVENT or one expression. */
must_check struct error *event_pattern_parse(struct event_pattern *pattern, const char *text,
					     enum pattern_style style);
void event_pattern_release(struct event_pattern *pattern);

must_check struct error *event_pattern_match(const struct event_pattern *pattern,
					     const struct event_format *format, bool *matches);
