package domain

// Census is the former name of [WorkerCounts].
//
// Deprecated: Use [WorkerCounts].
type Census = WorkerCounts

// StoreIdentity is the former name of [RegistryIdentity].
//
// Deprecated: Use [RegistryIdentity].
type StoreIdentity = RegistryIdentity
