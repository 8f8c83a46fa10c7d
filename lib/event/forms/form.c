#include "event/forms/form.h"

#include "base/words.h"

static const struct form *const forms[] = {
	&form_sched_switch, &form_sched_wakeup, &form_hrtimer_start, &form_hrtimer_expire,
	&form_call_site,    &form_tlb_flush,	&form_futex,	     &form_raw_data,
};

const struct form *form_find(const struct event_format *format)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (!strcmp(format->system, forms[i]->system) &&
		    words_have(forms[i]->events, format->name))
			return forms[i];
	return NULL;
}

static const struct event_field *find_field(const struct event_format *format, const char *names,
					    bool is_text)
{
	for (uint32_t i = 0; i < format->field_count; i++) {
		const struct event_field *field = &format->fields[i];

		if (words_have(names, field->name) &&
		    (is_text ? field->is_text : field->kind == FIELD_SCALAR))
			return field;
	}
	return NULL;
}

bool form_bind(const struct form *form, const struct event_format *format, struct form_printer *out)
{
	for (size_t i = 0; i < FORM_MOST_FIELDS && form->fields[i]; i++) {
		const char *names = form->fields[i];
		const struct event_field *field =
			find_field(format, names + strspn(names, "$?"), *names == '$');

		if (field)
			out->fields[i] = *field;
		else if (*names != '?')
			return false;
	}
	return true;
}
