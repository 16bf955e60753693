pub fn check(_: &[&warpwright_build::Module]) -> anyhow::Result<()> { Ok(()) }
