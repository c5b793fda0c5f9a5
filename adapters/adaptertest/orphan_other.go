//go:build !linux

package adaptertest

import "syscall"

func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
