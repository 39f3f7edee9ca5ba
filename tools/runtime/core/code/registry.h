/* The modules, kernels and variables that a program registers with the runtime: see bridge.h. */
#ifndef RUNTIME_CORE_CODE_REGISTRY_H
#define RUNTIME_CORE_CODE_REGISTRY_H

/* Chooses the emulated GPU to suit the modules that are registered so far. */
void registry_choose_gpu(void);

#endif
