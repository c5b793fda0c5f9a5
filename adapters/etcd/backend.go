package etcd

// Backend is for a program that picks an adapter by its URL. It returns its source
// as messages spell it, what every scheme of this adapter starts with, and an example.
func Backend() (name, schemePrefix, exampleURL string) {
	return "etcd", "etcd", "etcd://host:2379/namespace"
}
