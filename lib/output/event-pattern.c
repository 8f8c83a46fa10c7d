#include "output/event-pattern.h"

static struct error *compile(regex_t *regex, const char *text)
{
	int status = regcomp(regex, text, REG_EXTENDED | REG_ICASE);
	char reason[128];

	if (!status)
		return NULL;
	regerror(status, regex, reason, sizeof(reason));
	return error_new(ERR_USAGE, "'%s' is not a regular expression: %s; for any text, write .*",
			 text, reason);
}

struct error *event_pattern_init(struct event_pattern *pattern, const char *text,
				 enum pattern_fit fit)
{
	size_t system_len = strcspn(text, ":/");
	auto_free char *system = strndup(text, system_len);

	if (!system)
		return error_nomem();
	*pattern = (struct event_pattern){ .fit = fit, .has_system = text[system_len] };
	TRY(compile(&pattern->system, system));

	struct error *err =
		compile(&pattern->event, pattern->has_system ? text + system_len + 1 : text);

	if (err)
		regfree(&pattern->system);
	return err;
}

void event_pattern_release(struct event_pattern *pattern)
{
	regfree(&pattern->system);
	regfree(&pattern->event);
}

static bool fits(const regex_t *regex, const char *name, enum pattern_fit fit)
{
	regmatch_t match;

	if (regexec(regex, name, 1, &match, 0))
		return false;
	return fit == MATCH_PART || (match.rm_so == 0 && !name[match.rm_eo]);
}

bool event_pattern_matches(const struct event_pattern *pattern, const struct event_format *format)
{
	bool system = fits(&pattern->system, format->system, pattern->fit);
	bool event = fits(&pattern->event, format->name, pattern->fit);

	return pattern->has_system ? system && event : system || event;
}
