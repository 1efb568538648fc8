//go:build !linux

package footprint

func programPages() (unmap func()) { return func() {} }
