package bench

const plainFields = `id rowId authority status statusChangedAt statusReason statusExplanation held mirrored cordoned
	cordon { reason } canTakeApp discoverySources directOnly hostname apiPort protocol frontendMode tlsListen tlsAdvertised
	portRange { start end } wildcardDomain wildcardTrafficPort acceptedTraffics filteredAppsOnly appFilters { key value }
	availableSlots occupiedSlots nodes instances { instanceId source version lastHeartbeatAt } disagreements
	lastSeenAt createdAt updatedAt`

// measurePage times a filtered page of 100 with all fields, and the given ones of its connection.
func (r *run) measurePage(connectionFields string) figure {
	query := `{ workers(filter: {status: [ALIVE], protocol: [HTTP]}, first: 100) { ` + connectionFields + ` nodes { ` + plainFields + `
		warnings { code message } history { cursor status } availability { uptime flaps } } } }`
	return repeat(rounds, func() float64 {
		return repeat(5, func() float64 { return timed(func() { r.post(query) }) }).median()
	})
}
