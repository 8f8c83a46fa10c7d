// SPDX-License-Identifier: MIT
#include "event/event-pattern.h"

static struct error *compile(regex_t *regex, const char *text, enum pattern_style style)
{
	if (style == MATCH_WHOLE_BASIC)
		return expression_compile_either(regex, text, REG_ICASE);

	struct error *err = expression_compile(regex, text, REG_EXTENDED | REG_ICASE);

	return err && error_kind(err) == ERR_USAGE ? error_advise(err, "for any text, write .*")
						   : err;
}

struct error *event_pattern_init(struct event_pattern *pattern, const char *system,
				 const char *event, enum pattern_style style)
{
	*pattern = (struct event_pattern){ .style = style, .has_system = system };
	TRY(compile(&pattern->system, system ?: event, style));

	struct error *err = compile(&pattern->event, event, style);

	if (err)
		regfree(&pattern->system);
	return err;
}

struct error *event_pattern_parse(struct event_pattern *pattern, const char *text,
				  enum pattern_style style)
{
	size_t len = strcspn(text, ":/");

	if (!text[len])
		return event_pattern_init(pattern, NULL, text, style);

	auto_free char *system = strndup(text, len);

	return system ? event_pattern_init(pattern, system, text + len + 1, style) : error_nomem();
}

void event_pattern_release(struct event_pattern *pattern)
{
	regfree(&pattern->system);
	regfree(&pattern->event);
}

static struct error *match_name(const regex_t *regex, const char *name, enum pattern_style style,
				bool *matches)
{
	regmatch_t match;

	if (style == MATCH_PART)
		return expression_match(regex, name, NULL, matches);
	TRY(expression_match(regex, name, &match, matches));
	*matches = *matches && match.rm_so == 0 && !name[match.rm_eo];
	return NULL;
}

struct error *event_pattern_match(const struct event_pattern *pattern,
				  const struct event_format *format, bool *matches)
{
	bool system, event;

	TRY(match_name(&pattern->system, format->system, pattern->style, &system));
	TRY(match_name(&pattern->event, format->name, pattern->style, &event));
	*matches = pattern->has_system ? system && event : system || event;
	return NULL;
}
