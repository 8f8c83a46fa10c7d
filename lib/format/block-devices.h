/* SPDX-License-Identifier: MIT */
/* The names of the recorded machine's disks, which block events give only by number. */
#pragma once

#include "base/array.h"
#include "format/metadata.h"

/* The key of their line in an ID_RECORDING option. */
#define BLOCK_DEVICES_KEY "block-devices"
/* An event's device number is the kernel's own dev_t. */
#define DEVICE_MINOR_BITS 20

struct block_device {
	uint32_t number;
	char name[32]; /* as long as the kernel's; untrusted text with no spaces */
};

/* All zeroes is an empty list. */
struct block_devices {
	ARRAY(struct block_device) list;
};

/* Adds the device that @text, such as "8:0=sda", describes. Skips one that is malformed. */
must_check struct error *block_devices_add(struct block_devices *devices, const char *text);
/* Call after adding, before the next function. */
void block_devices_sort(struct block_devices *devices);
/* NULL if it is not known. */
const char *block_devices_name(const struct block_devices *devices, uint32_t number);
/* Stores nothing for an empty list. Calls add up. */
must_check struct error *block_devices_store(const struct block_devices *devices,
					     struct metadata *metadata);
void block_devices_release(struct block_devices *devices);
