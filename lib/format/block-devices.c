// SPDX-License-Identifier: MIT
#include "format/block-devices.h"

#include <stdio.h>

#include "base/quantity.h"
#include "format/trace-dat.h"

#define MOST_DEVICES 65536
#define LAST_MINOR ((1U << DEVICE_MINOR_BITS) - 1)
#define LAST_MAJOR (UINT32_MAX >> DEVICE_MINOR_BITS)

struct error *block_devices_add(struct block_devices *devices, const char *text)
{
	struct block_device device = { 0 };
	char major_text[8], minor_text[8];
	int64_t major = 0, minor = 0;

	if (devices->list.count == MOST_DEVICES ||
	    sscanf(text, "%7[0-9]:%7[0-9]=%31s", major_text, minor_text, device.name) != 3)
		return NULL;

	auto_error struct error *err = parse_integer(major_text, 0, LAST_MAJOR, &major)
					       ?: parse_integer(minor_text, 0, LAST_MINOR, &minor);

	device.number = (uint32_t)(major << DEVICE_MINOR_BITS | minor);
	return err ? NULL : array_append(&devices->list, device);
}

static int compare_numbers(const void *left, const void *right)
{
	const struct block_device *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

void block_devices_sort(struct block_devices *devices)
{
	if (devices->list.count)
		qsort(devices->list.items, devices->list.count, sizeof(struct block_device),
		      compare_numbers);
}

const char *block_devices_name(const struct block_devices *devices, uint32_t number)
{
	const struct block_device key = { number }, *found = NULL;

	if (devices->list.count)
		found = bsearch(&key, devices->list.items, devices->list.count, sizeof(key),
				compare_numbers);
	return found ? found->name : NULL;
}

struct error *block_devices_store(const struct block_devices *devices, struct metadata *metadata)
{
	auto_buf struct buf text = { 0 };

	if (!devices->list.count)
		return NULL;
	buf_puts(&text, BLOCK_DEVICES_KEY);
	array_for_each(device, &devices->list)
		buf_printf(&text, " %u:%u=%s", device->number >> DEVICE_MINOR_BITS,
			   device->number & LAST_MINOR, device->name);
	buf_putc(&text, '\n');

	const char *line = buf_string(&text);

	TRY(buf_check(&text));
	return metadata_add_text_option(metadata, ID_RECORDING, line);
}

void block_devices_release(struct block_devices *devices)
{
	free(devices->list.items);
	*devices = (struct block_devices){ 0 };
}
