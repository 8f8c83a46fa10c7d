/* What the files behind the public headers share. */
#pragma once

#include <flyrec/error.h>

#include "base/error.h"

/* A public error is an internal one under another name. */
static inline must_check struct flyrec_error *api_error(struct error *err)
{
	return (struct flyrec_error *)err;
}
