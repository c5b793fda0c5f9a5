package redis

// Backend is for a program that picks an adapter by its URL. It returns its source
// as messages spell it, what every scheme of this adapter starts with, and an example.
func Backend() (name, schemePrefix, exampleURL string) {
	return "Redis", "redis", "redis://host:6379/0"
}
