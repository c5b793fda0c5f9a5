package etcd

// Backend is for a program that picks an adapter by its URL. It returns the name
// to use in messages, what every scheme of this adapter starts with, and an example.
func Backend() (name, schemePrefix, exampleURL string) {
	return "etcd", "etcd", "etcd://host:2379/namespace"
}
