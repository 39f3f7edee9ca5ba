/* The one emulated GPU: which it is, what it reports, and the emulator behind it. */
#ifndef RUNTIME_CORE_DEVICE_DEVICE_H
#define RUNTIME_CORE_DEVICE_DEVICE_H

#include "checkers/checker.h"
#include "compat/load.h"
#include "core/bridge.h"
#include "gpus/gpu.h"

#define DEVICE_BUS_ID "0000:00:06.0"
#define LIMIT(name) ((size_t)device_attribute(CU_DEVICE_ATTRIBUTE_##name))

CUresult device_initialise(void);
bool device_is_initialised(void);
/* Unless the user named a GPU or code is loaded already, becomes one on which these run. */
void device_suit(const load_unit *units, size_t count);
/* From here on the GPU stays what it is. */
void device_settle(void);

uint32_t device_sm(void);
/* Always has limits: an H100's, where we lack the GPU's own. */
const gpu *device_gpu(void);
platform device_platform(void);
/* 13000 for CUDA 13.0. */
int device_driver_version(void);
const char *device_name(void);
CUuuid device_uuid(void);
size_t device_memory(void);
int device_attribute(CUdevice_attribute which);
CUresult device_get_attribute(CUdevice_attribute which, int *out);
CUdevprop device_summary(void);
CUresult device_find_on_bus(const char *id, CUdevice *out);

/* The emulator and its checker. These wait, without the lock, for a kernel that is running; the
 * caller may then use them for as long as it holds the lock. */
ptxa_device *emulator(void);
checker *device_checker(void);

#endif
