/* The modules, kernels and variables that a program registers with the runtime: see bridge.h. */
#ifndef RUNTIME_CORE_CODE_REGISTRY_H
#define RUNTIME_CORE_CODE_REGISTRY_H

/* Lets all that is registered so far decide which GPU is emulated. */
void registry_choose_device(void);

#endif
